"""One file per page, read top to bottom."""
