"""Codes a table as a model's features, and turns coded values back into the model's input."""
