"""Run in Woodelf's environment, this saves its SHAP values for a model and rows, and prints its seconds."""

import sys

import lightgbm
import numpy as np
import pandas as pd
from woodelf import WoodelfExplainer

from benchmarks.harness import timed

model, rows, result = sys.argv[1:]
explainer, frame = WoodelfExplainer(lightgbm.Booster(model_file=model)), pd.read_parquet(rows)
seconds, values = timed(lambda: explainer.shap_values(frame, verbose=False), 2)
np.save(result, values)
print(seconds)
