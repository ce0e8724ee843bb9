"""The reader's words for the stored codes."""

VERDICT_NAMES = {
    "reliable": "Reliable",
    "stable_only": "Stable only",
    "low_fidelity": "Low fidelity",
    "large_gap": "Large gap",
    "unstable": "Unstable",
    "no_signal": "No signal",
}
VERDICT_MEANINGS = {
    "reliable": ("Passes all three checks.", "Direction and size"),
    "stable_only": ("Stable. The other checks could not both be made.", "Direction"),
    "low_fidelity": ("Stable and close, but a poor copy of the model nearby.", "Direction"),
    "large_gap": ("Stable, but misses the model’s output at the row.", "Nothing"),
    "unstable": ("Repeated runs give different explanations.", "Nothing"),
    "no_signal": ("The model does not vary around the row.", "Nothing"),
}
STATUS_NAMES = {"size": "direction, size", "direction": "direction", "none": "nothing"}
AGREEMENT_NAMES = {
    "agrees": "agree",
    "opposite": "opposite",
    "lime_only": "LIME only",
    "shap_only": "SHAP only",
    "undecided": "undecided",
}
AGREEMENT_MEANINGS = {
    "agrees": "Both find an effect, in the same direction.",
    "opposite": "Both find an effect, in opposite directions.",
    "lime_only": "LIME finds an effect; SHAP’s is negligible or unsettled.",
    "shap_only": "SHAP finds an effect; LIME’s is negligible or unsettled.",
    "undecided": "Neither finds a settled effect.",
}
MEASURE_NAMES = {
    "feature_agreement": "In both top sets",
    "sign_agreement": "… with the same sign",
    "rank_agreement": "… at the same rank",
    "signed_rank_agreement": "… with both the same",
    "rank_correlation": "Rank correlation",
}
DISAGREEMENT_CAUSES = {
    "coarse_rule": "rule too coarse for this value",
    "interaction": "interaction with other features",
    "local_slope": "local effect against the overall slope",
    "near_cut": "dropped, or near the cut-off",
}
SIDES = {"lime": "LIME", "shap": "SHAP", "neither": "neither"}
