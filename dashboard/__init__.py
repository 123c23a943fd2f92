"""Gets answers out: analysis, then pages, commands and CSV."""
