"""Text and plots, drawn from plain arrays."""
