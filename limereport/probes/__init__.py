"""Diagnoses that call the model again, or refit on its outputs."""

from limereport.checks.case import Evidence


def diagnose(case, job, workers):
    return Evidence()


def model_calls(space):
    return 0
