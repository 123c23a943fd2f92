"""Gets data in: readers, what CLBlast means, the store and the warehouse."""

from etl.old_paths import keep_old_paths

keep_old_paths()
