"""What a study can be after."""
