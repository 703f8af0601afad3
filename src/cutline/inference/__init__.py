"""From evidence to verdicts: the learned prior, and the guarantees that need none."""
