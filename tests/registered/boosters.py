"""Synthetic loans with categories and NULLs, and LightGBM's and XGBoost's own answers for them."""

import lightgbm
import numpy as np
import pandas as pd
import xgboost
from sklearn.base import is_classifier

from tests.registered.models import store

LEVELS = {
    "purpose": ["car", "it's", "None", "", "a|b", "house", "boat", "never used"],
    "term": [60, 12, 36],
    "grade": ["low", "middle", "high"],
}


def loans(n=400, seed=0):
    """Amounts differ by cents above 2**24, and the grade is an ordered categorical."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "loan amount": 2.0**24 + rng.integers(0, 5000, n) / 100,
            "is_new": rng.integers(0, 2, n).astype(float),
            "term": rng.choice(LEVELS["term"], n),
            "purpose": rng.choice(LEVELS["purpose"][:-1], n),
            "rate": rng.normal(size=n).round(1),
            "grade": rng.choice(LEVELS["grade"], n),
            "late": rng.poisson(1, n) - 1.0,
        }
    )
    signal = (frame.rate + frame.purpose.isin(["car", "", "boat"]) * 2 - (frame.term == 12)) * (
        1 + frame.is_new
    )
    signal += (frame["loan amount"] - 2**24) / 25 + (frame.grade == "high") + (frame.late == 0)
    gaps = rng.random(frame.shape) < 0.07
    gaps[:, -1] = False
    return frame.mask(gaps), (signal + gaps[:, 3] + rng.normal(size=n)).to_numpy()


def later_loans(seed):
    """With unseen categories, and NULLs where training had none."""
    frame = loans(90, seed + 1)[0]
    frame.loc[:4, "purpose"], frame.loc[3:7, "term"], frame.loc[8:14, "late"] = "never seen", 48, np.nan
    frame.loc[15:20, "rate"] = 1e-35, -1e-35, -1.0000000180025095e-35, 2e-35, -0.0, 1e30
    frame.loc[89, :] = np.nan
    return frame


def typed(frame):
    """As the libraries take it. An unseen category is missing."""
    types = {name: pd.CategoricalDtype(levels, name == "grade") for name, levels in LEVELS.items()}
    return frame.assign(**{x: frame[x].where(frame[x].isin(LEVELS[x])).astype(t) for x, t in types.items()})


def outcome(model, signal, classes=2):
    if is_classifier(model):
        return np.digitize(signal, np.quantile(signal, np.linspace(0, 1, classes + 1)[1:-1]))
    return 1 / (1 + np.exp(-signal / 3))


def light(kind="Classifier", **settings):
    small = {"n_estimators": 6, "num_leaves": 12, "min_child_samples": 4, "min_data_per_group": 4}
    return getattr(lightgbm, f"LGBM{kind}")(
        **small | {"cat_smooth": 1, "verbose": -1, "n_jobs": 1} | settings
    )


def extreme(kind="Classifier", **settings):
    small = {"n_estimators": 6, "max_depth": 4, "enable_categorical": True, "n_jobs": 1}
    return getattr(xgboost, f"XGB{kind}")(**small | settings)


def booster_of(model):
    return model.booster_ if isinstance(model, lightgbm.LGBMModel) else model.get_booster()


def own_contributions(model, x):
    """The library's SHAP values, of shape [rows, classes, features]."""
    if isinstance(model, lightgbm.LGBMModel):
        found = model.predict(x, pred_contrib=True)
    else:
        rows = xgboost.DMatrix(x, enable_categorical=True, missing=model.missing)
        found = model.get_booster().predict(rows, pred_contribs=True)
    return found.reshape(x.shape[0], -1, x.shape[1] + 1)[:, :, :-1]


def stored(con, seed=0):
    """The tables t and later, and the rows of both."""
    frame, signal = loans(seed=seed)
    con.execute("DROP TABLE IF EXISTS t; DROP TABLE IF EXISTS later")
    store(con, "t", frame.assign(bad=signal > np.median(signal)))
    store(con, "later", later_loans(seed))
    return typed(frame), signal, typed(later_loans(seed))
