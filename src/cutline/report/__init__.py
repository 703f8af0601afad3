"""Results for people: the terminal, plots and HTML."""
