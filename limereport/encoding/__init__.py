"""A table and a model to coded values, and back to the model's own input."""
