"""Widgets that take a visitor's own devices and files."""
