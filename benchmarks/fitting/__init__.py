"""What `min_call_probability` gains on a public suite."""
