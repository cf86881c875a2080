"""The single-objective searches. Each is a generator that yields a generation at a time."""
