"""Whole jobs built on the library: the demo, replay, plan and the paper."""
