"""Implements the command line. Each command passes its flags to one library method, and prints the result."""
