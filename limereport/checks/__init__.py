"""Turns measurements into verdicts, reasons and rates. Nothing here calls the model."""
