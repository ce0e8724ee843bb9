"""Explanations that were made elsewhere."""
