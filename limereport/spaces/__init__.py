"""Components and perturbations: what an explanation is made of, for each kind of data."""
