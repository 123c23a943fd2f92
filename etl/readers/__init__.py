"""Readers that turn bytes or text into typed records, with one module for each input format."""
