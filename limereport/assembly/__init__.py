"""Turns the arrays of an analysis into the results that are stored."""
