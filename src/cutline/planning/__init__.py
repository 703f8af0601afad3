"""What a budget would buy: `replay` on a log of values, and `plan` on a guess or a pilot study."""
