"""Rank values among a feature's thresholds, in a few steps however many thresholds there are.

A value's bucket comes from arithmetic that never decreases as the value grows. The bucket gives the rank
of its first threshold, and a short binary search over the fullest bucket's length does the rest.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from dq_plugin.runtime.jit import Array, index, kernel

_BUCKETS_PER_THRESHOLD = 8


class Ranks:
    """The thresholds of some splits, by feature.

    Attributes:
        columns: For each split, which of the ranked features it reads.
        of_thresholds: For each split, its threshold's rank. A value is above it if its own rank is.
        tables: What `rank_block` needs.
    """

    def __init__(self, features: Array, thresholds: Array) -> None:
        self.columns = np.unique(features, return_inverse=True)[1]
        self.of_thresholds = np.empty(len(features), dtype=np.int64)
        plans, scales, all_edges, all_starts = [], [], [], []
        edge_count = start_count = 0
        order, ends = np.argsort(self.columns, kind="stable"), np.bincount(self.columns).cumsum()
        for splits in np.split(order, ends[:-1]):
            edges, self.of_thresholds[splits] = np.unique(thresholds[splits], return_inverse=True)
            scale, counts = min(_bucketings(edges), key=lambda each: each[1].max())
            steps = int(counts.max()).bit_length()
            plans.append((edge_count, start_count, steps))
            scales.append(scale)
            all_edges += [edges, np.full(1 << steps, np.inf)]
            all_starts.append(np.cumsum(counts) - counts)
            edge_count += len(edges) + (1 << steps)
            start_count += len(counts)
        starts = np.concatenate(all_starts).astype(np.int32)
        self.tables = np.array(plans), np.array(scales), np.concatenate(all_edges), starts


def _bucketings(edges: Array) -> Iterator[tuple[Array, Array]]:
    """Even buckets of the values, and of their logarithms, each with its count of thresholds by bucket."""
    finite = np.clip(edges, -1e300, 1e300)[np.isfinite(edges) | ~np.isfinite(edges).any()]
    last = _BUCKETS_PER_THRESHOLD * len(edges)
    # Set back from the lowest threshold, so that the logarithm does not spend its buckets just above it.
    origin = 2 * finite[0] - finite[len(finite) // 8]
    for logarithmic in (False, True):
        ends = finite[[0, -1]] - origin
        low, high = ends.view(np.int64).astype(np.float64) if logarithmic else ends
        scale = np.array([origin, logarithmic, low, last / max(high - low, 1e-290), last])
        buckets = np.empty(len(edges), dtype=np.int32)
        _find_buckets(edges, scale, buckets)
        yield scale, np.bincount(buckets, minlength=last + 1)


@kernel
def _find_buckets(values: Array, scale: Array, buckets: Array) -> None:
    origin, logarithmic, low, factor, last = scale[0], scale[1], scale[2], scale[3], scale[4]
    for i in range(len(values)):
        place = values[i] - origin
        # A positive double's bits, read as an integer, are close to its logarithm.
        place = np.float64(np.float64(place).view(np.int64)) if logarithmic else place
        place = (place - low) * factor
        place = place if place > 0 else 0.0
        buckets[i] = np.int32(place if place < last else last)


@kernel
def rank_block(values: Array, tables: Any, column: int, rank: Array) -> None:
    """Count, for each value of a ranked feature, the thresholds below it. NaN gets -1."""
    plans, scales, edges, starts = tables
    first_edge, first_start, steps = plans[column, 0], plans[column, 1], plans[column, 2]
    _find_buckets(values, scales[column], rank)
    for i in range(len(values)):
        rank[i] = starts[index(first_start + rank[i])]
    for step in range(steps - 1, -1, -1):
        stride = 1 << step
        for i in range(len(values)):
            rank[i] += (edges[index(first_edge + stride - 1 + rank[i])] < values[i]) << step
    for i in range(len(values)):
        rank[i] = -1 if np.isnan(values[i]) else rank[i]
