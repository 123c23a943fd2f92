"""From the hunks of a patch to the entries that it changes, and a verdict on them."""
