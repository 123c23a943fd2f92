"""Answers questions about measured timings: what was fastest in a run, and whether the run is ready to submit."""
