"""Evaluates tree ensembles and linear models on many related inputs at once.

A model's library takes each input afresh, though the inputs of an analysis mostly differ from one
another in a single feature. `recognition` takes a model apart, `trees` or `linear` reads its last
estimator into a `Blueprint`, and `spaces/replica.py` builds the replica and checks it.
"""
