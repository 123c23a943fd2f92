"""Loads the data: file readers, a model of CLBlast's behaviour, the store of added sources and the warehouse."""

from etl.old_paths import keep_old_paths

keep_old_paths()
