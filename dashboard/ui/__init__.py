"""The building blocks of every page: the frame, the widgets that are stored in the URL, the filters and the tables."""
