"""Answers which parameters CLBlast uses on a device, and which others may be faster."""
