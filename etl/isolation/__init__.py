"""Runs untrusted work in child processes, with hard limits on time and memory."""
