"""Answers questions about CLBlast's tuned parameters."""
