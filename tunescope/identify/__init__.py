"""Works out which device is meant by a typed name, a device report such as clinfo's, or a file of timings."""
