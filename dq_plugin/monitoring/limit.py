"""The limit: the size of error that deserves an alert, from a series' own earlier errors."""

import numpy as np

from dq_plugin.monitoring.calendars import Floats
from dq_plugin.monitoring.forecast import quantile


def limit(errors: Floats) -> Floats:
    """For each column of earlier errors, in which NaN is none. It is NaN for a column with no error."""
    sizes = abs(errors)
    count = np.maximum((~np.isnan(sizes)).sum(axis=0), 1)
    return np.asarray(2.6 * quantile(sizes, 0.9) * (1 + 6 / count))
