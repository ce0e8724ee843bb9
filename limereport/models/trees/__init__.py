"""Evaluates tree ensembles on many related inputs at once, which their own libraries cannot."""
