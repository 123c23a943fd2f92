"""Stores the sources that users add, and builds the DuckDB warehouse from them and from the shipped data."""
