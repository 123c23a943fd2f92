"""Implements the Python library: the object that `tunescope.open()` returns."""
