"""Measures Tunescope's speed and memory as ratios to a baseline from the same run, and the quality of its answers."""
