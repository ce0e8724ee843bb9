"""Evaluates tree ensembles and linear models on many related inputs at once.

Their own libraries take each input afresh, though the inputs of a SHAP walk or of a feature's
curve differ in one feature at a time.
"""
