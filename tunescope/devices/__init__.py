"""Which device is meant, what it gets, and what may be faster."""
