"""Whether stored results are those of this model and this data."""
