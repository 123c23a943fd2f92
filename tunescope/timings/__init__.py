"""Measured timings: runs, their winners, and whether they are ready to submit."""
