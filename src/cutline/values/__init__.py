"""The kinds of value that a measurement can give, each with its guarantee."""
