"""Readers of timings: tuner files and logs, Kernel Tuner caches, and the results of `tunescope measure`."""
