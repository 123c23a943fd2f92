"""What every question uses: the catalog of versions, name matching, filters and the type of an answer."""
