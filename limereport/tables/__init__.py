"""Reads files and frames as tables of cells, and decides what the cells mean."""
