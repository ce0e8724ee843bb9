"""Asks the model why: LIME's runs, each feature's effect, and Shapley values."""
