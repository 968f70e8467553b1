import pandas as pd
import pytest

from dq_plugin.fixtures import generate
from tests.support import ROOT


@pytest.mark.parametrize("name", ["loans.csv", "services.csv"])
def test_the_fixtures_are_what_their_generator_writes(tmp_path, name):
    generate.main(tmp_path)
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / name), pd.read_csv(ROOT / "fixtures" / name))
