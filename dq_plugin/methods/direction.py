"""Whether a model's score rises with risk, as calibration and validation need."""

from dq_plugin import catalog
from dq_plugin.db.errors import ModelError


def scores_the_good(model: catalog.Model) -> bool:
    """Whether a registered model's target shows that its score falls as risk rises."""
    return model.method == "registered" and (model.figures.get("train_gini") or 0) < 0


def require_probability_of_bad(model: catalog.Model) -> None:
    if scores_the_good(model):
        raise ModelError(
            f'The score of "{model.name}" seems to be the probability of the good outcome, as its Gini '
            f'against "{model.target}" is {model.figures["train_gini"]:.3f}. Fit it on labels that are true '
            "for the bad outcome, or correct its --target, and register it again."
        )
