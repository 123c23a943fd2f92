"""Gets data in: readers, what CLBlast means, the store and the warehouse."""
