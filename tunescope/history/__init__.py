"""Answers what changed between CLBlast versions, and which devices it affects."""
