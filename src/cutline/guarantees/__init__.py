"""E-values, intervals and settled verdicts. They rest on a study's own values, and never on a belief."""
