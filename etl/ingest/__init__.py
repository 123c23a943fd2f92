"""Turns the files, folders and repositories that a user names into sources that the store can keep."""
