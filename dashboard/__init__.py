"""Shows the answers of `tunescope` as pages."""

from tunescope.released import keep_old_paths

keep_old_paths()
