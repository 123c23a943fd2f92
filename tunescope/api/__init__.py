"""What `tunescope.open()` returns, and how it reads its arguments."""
