"""Drivers of `Study` inside other tools. Every run of pytest imports this package, so it stays empty."""
