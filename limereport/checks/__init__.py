"""Arrays in, results out. Nothing here calls the model."""
