"""Run Raha, in its own environment, on the current folder's dirty.csv with labels from clean.csv."""

import json
import random
import sys
import time
from pathlib import Path

import numpy as np
import raha


def main(labels: int) -> None:
    random.seed(0)
    np.random.seed(0)
    detection = raha.Detection()
    detection.LABELING_BUDGET, detection.SAVE_RESULTS = labels, False
    files = {"name": "given", "path": "dirty.csv", "clean_path": "clean.csv"}
    start = time.perf_counter()
    found = detection.run(files)
    seconds = time.perf_counter() - start
    result = {
        "seconds": seconds,
        "cells": [[int(row), int(column)] for row, column in found],
        "own_f1": raha.Dataset(files).get_data_cleaning_evaluation(found)[2],
    }
    Path("result.json").write_text(json.dumps(result))


if __name__ == "__main__":
    main(int(sys.argv[1]))
