"""What is known of devices apart from the tables: product names, architectures and their generations."""
