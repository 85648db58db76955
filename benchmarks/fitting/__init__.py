"""What `min_call_probability` and `examples` gain on public suites."""
