"""From what a user points at to sources that the store can keep."""
