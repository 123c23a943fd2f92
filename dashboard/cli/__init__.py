"""The same questions as the pages, in a terminal."""
