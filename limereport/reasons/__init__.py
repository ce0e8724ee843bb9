"""Tested reasons: a row's largest effects, each with an example that anyone can recompute."""
