"""Models are read with the same table and helpers as the data files are."""

from inputs.conftest import encoder, loans, pipeline, read, refusal, write

__all__ = ["encoder", "loans", "pipeline", "read", "refusal", "write"]
