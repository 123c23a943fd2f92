"""What changed between versions, and for whom."""
