"""One module per question: the warehouse and plain arguments in, a DataFrame or dataclass out."""
