"""Keeps code that the first release exposed and that Tunescope itself no longer uses."""
