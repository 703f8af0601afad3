"""From a study's evidence to what users read: verdicts, comparisons, the gate, and their text and plots."""
