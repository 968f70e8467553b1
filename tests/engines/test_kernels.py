import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dq_plugin.graph.signature import MISSING_TEXT
from dq_plugin.graph.trees import Forest
from dq_plugin.runtime.batches import Batch
from dq_plugin.runtime.forests import forest_kernel
from dq_plugin.runtime.lookups import TextLookups
from tests.engines.graphs import random_tree
from tests.support import ROOT


def walked(trees, row, width):
    sums = np.zeros(width)
    for tree in trees:
        node = 0
        while tree.left[node] >= 0:
            x = row[tree.feature[node]]
            goes_left = tree.missing_left[node] if np.isnan(x) else x <= tree.threshold[node]
            node = tree.left[node] if goes_left else tree.right[node]
        sums[tree.target[node]] += tree.value[node]
    return sums


@given(
    odd=st.lists(st.floats(allow_nan=False), min_size=1, max_size=6),
    plain=st.sampled_from([0, 3, 2000]),
    sizes=st.lists(st.sampled_from([1, 2, 32, 33, 255, 256, 257]), min_size=1, max_size=8),
    width=st.integers(1, 2),
    rows=st.sampled_from([1, 255, 600]),
    seed=st.integers(0, 999),
)
def test_the_forest_kernel_equals_a_plain_walk(odd, plain, sizes, width, rows, seed):
    rng = np.random.default_rng(seed)
    thresholds = np.array([*odd, *rng.lognormal(0, 3, plain) * rng.choice([-1, 1, 1], plain)])
    trees = [random_tree(rng, leaves, thresholds, 2, width) for leaves in sizes]
    with np.errstate(over="ignore"):
        near = [thresholds, np.nextafter(thresholds, np.inf), np.nextafter(thresholds, -np.inf)]
    x = rng.choice(np.concatenate(near), (rows, 3))
    x = np.where(rng.random(x.shape) < 0.2, rng.choice([np.nan, np.inf, -np.inf, 0.0, -0.0], x.shape), x)
    # As a classifier repeats a tree for each class.
    trees.append(replace(trees[-1], value=rng.normal(size=len(trees[-1].value))))
    registers = np.vstack([x.T, np.full((width, rows), np.nan)]).copy()
    places = np.arange(len(registers), dtype=np.uint32)
    forest_kernel(Forest.of_trees(trees, width))(registers, places[:3], places[3:], rows)
    np.testing.assert_array_equal(registers[3:].T, [walked(trees, row, width) for row in x])


# Texts of up to 12 bytes are held in their views, and longer ones elsewhere.
TEXTS = st.builds(str.__add__, st.sampled_from(["", "x" * 9, "x" * 18]), st.text("aЖ\0\uffff", max_size=4))


@given(st.lists(TEXTS, min_size=1, unique=True), st.lists(TEXTS | st.none()))
def test_text_look_ups_equal_a_list_search(keys, texts):
    columns = [pa.array(["before", *cells])[1:] for cells in (["other"] * len(texts), texts)]
    batch = Batch.of_arrow(len(texts), [], columns)
    first, second = found = np.full((2, len(texts)), np.nan)
    TextLookups([(1, keys), (0, ["other"])])(batch, found, np.arange(2, dtype=np.uint32))
    fed = [MISSING_TEXT if text is None else text for text in texts]
    assert batch.text(1).tolist() == replace(batch, owners=[]).text(1).tolist() == fed
    assert first.tolist() == [keys.index(text) if text in keys else len(keys) for text in fed]
    assert not second.any()


_SCORE_AS_A_USER = """
import os, sys
import numba
numba.njit(lambda: 0)()  # Loads the compiler while its files can be read.
sys.path.insert(0, sys.argv[1])
if os.geteuid() == 0:
    os.setgid(65534)
    os.setuid(65534)
from dq_plugin.runtime import machine
assert machine.__file__.startswith(sys.argv[1])
print(machine._canonical(1.0))
"""


@pytest.mark.parametrize(("mode", "is_cached"), [(0o555, False), (0o777, False), (0o700, True)])
def test_kernels_run_from_a_read_only_install_and_are_cached_only_in_a_private_home(mode, is_cached):
    with tempfile.TemporaryDirectory() as folder:  # Unlike tmp_path, within another user's reach.
        install, home = Path(folder, "dq_plugin"), Path(folder, "home")
        shutil.copytree(ROOT / "dq_plugin/runtime", install / "runtime", ignore=lambda *_: ["__pycache__"])
        (install / "__init__.py").touch()
        home.mkdir()
        if os.geteuid() == 0:
            os.chown(home, 65534, 65534)
        for path, bits in ((folder, 0o755), (install / "runtime", 0o555), (home, mode)):
            Path(path).chmod(bits)
        command = [sys.executable, "-c", _SCORE_AS_A_USER, folder]
        done = subprocess.run(command, env={"HOME": str(home)}, cwd=folder, capture_output=True, text=True)
        assert done.stdout == "1.0\n", done.stderr
        assert any(home.rglob("*.nbi")) == is_cached
