"""One module per input format: bytes or text in, typed records out."""
