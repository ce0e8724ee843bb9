"""Surrogate fits, repeated runs, the stock engine and Shapley values."""
