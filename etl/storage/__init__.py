"""The store of what users added, the warehouse that is built from it, and adding and removing."""
