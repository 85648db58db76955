"""What each proxy costs in front of one mock backend: `python -m benchmarks.overhead`."""
