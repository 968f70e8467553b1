"""Which released batches show the judge what a night looks like."""

import itertools

import pytest

import dq_plugin as dq

SIZE = 200


@pytest.fixture
def night(con, tmp_path):
    """After four usual nights, the first of which had three bad rows, ingest a file with some ids."""
    numbers = itertools.count()

    def run(ids, bad=0, **settings):
        path = tmp_path / f"{next(numbers)}.csv"
        path.write_text("id,n\n" + "".join(f"{x},{'x' if i < bad else x % 7}\n" for i, x in enumerate(ids)))
        return dq.ingest(con, "t", path, key="id", types={"n": "INTEGER"}, **settings)

    for i in range(4):
        assert run(range(i * SIZE, (i + 1) * SIZE), bad=3 * (not i))
    return run


def mended_in_place(con, night):
    con.execute("UPDATE t_quarantine SET n = '1'")
    return 1


def mended_in_a_file(con, night):
    return night(range(3)).batch_id


def corrections(con, night):
    return night(range(10, 13), update=True).batch_id


def what_fits(con, night):
    return night(range(1000, 1000 + SIZE), bad=SIZE - 3).batch_id


def what_was_not_deleted(con, night):
    batch = night(range(1000, 1000 + SIZE), bad=SIZE - 3)
    con.execute(f"DELETE FROM t_held_{batch.batch_id} WHERE n = 'x'")
    return batch.batch_id


def weekend(con, night):
    return night(range(1000, 1003)).batch_id


@pytest.mark.parametrize(
    "three_rows", [mended_in_place, mended_in_a_file, corrections, what_fits, what_was_not_deleted, weekend]
)
def test_only_a_whole_night_makes_its_size_usual(con, night, three_rows):
    dq.release(con, three_rows(con, night))
    assert bool(night(range(2000, 2003))) == (three_rows is weekend)
    assert night(range(3000, 3000 + SIZE))
