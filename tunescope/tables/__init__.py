"""Answers questions about the parameter tables of one CLBlast version."""
