"""Holds the parts that all questions share: the catalog of versions, name matching, filters and the `Answer` type."""
