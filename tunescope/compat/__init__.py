"""Functions of the first release that Tunescope no longer calls. `etl.old_paths` serves them."""
