"""What changed between two analyses."""
