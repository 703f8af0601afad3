"""A study run by files: items in, batches out, answers back, verdicts out."""
