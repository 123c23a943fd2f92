"""Reviews a patch to CLBlast's tables: finds the entries that it changes, checks them, and writes a report.

A hunk seldom shows which vendor and architecture its lines belong to. Working that out is called placing the hunk.
`by_blob` does it exactly when the original file is known, and `by_context` infers it otherwise.
"""
