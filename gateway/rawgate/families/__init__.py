"""Family specs: loading them, and recognising which one a model belongs to."""
