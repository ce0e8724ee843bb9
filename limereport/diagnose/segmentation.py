"""How much does a picture's explanation depend on the way that it was cut into regions?"""

import numpy as np

from limereport.arrays import attribution_moved
from limereport.checks.case import Case, Evidence
from limereport.explain.batched import Job, explain
from limereport.spaces.image import ImageSpace
from limereport.workers import Workers


def probe(case: Case[ImageSpace], workers: Workers) -> Evidence:
    """One run against one run, so that the second figure shows how much of the first is noise."""
    other = case.space.recut()
    theirs = explain(Job(other, None), workers, "Trying other regions").weights
    change, noise = np.full((2, len(theirs)), np.nan)
    for row in np.flatnonzero(case.judgement.verdict != "no_signal").tolist():
        first, second = map(case.space.items[row].by_pixel, case.runs.weights[row, :2])
        change[row] = attribution_moved(first, other.items[row].by_pixel(theirs[row, 0]))
        noise[row] = attribution_moved(first, second)
    return Evidence({"segmentation_change": change, "segmentation_noise": noise})
