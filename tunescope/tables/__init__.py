"""Questions about the tables of one version."""
