"""Typed results, and storing and loading them."""
