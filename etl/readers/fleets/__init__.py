"""The steps of reading a list of devices: finding its table, choosing its columns, and reading its cells."""
