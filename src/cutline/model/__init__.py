"""From items and evidence to a belief about each true mean, and the best guesses that follow from it."""
