"""What every page is made of: its frame, its link, its filters and its tables."""
