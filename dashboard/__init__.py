"""Gets answers out: analysis, then pages, commands and CSV."""

from tunescope.released import keep_old_paths

keep_old_paths()
