"""The machinery of the pytest plugin, which is imported only when its options are given."""
