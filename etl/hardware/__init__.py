"""Facts about devices that do not come from CLBlast's tables: product names, architectures and release years."""
