"""Which way of showing a response schema gives the right values."""
