"""The command line: flags in, one library call, rows out."""
