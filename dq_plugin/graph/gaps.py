"""Make a graph that was trained on the gaps between dates compute them from the dates themselves."""

from dq_plugin.graph.builder import Graph, Value
from dq_plugin.graph.signature import DAY, LEAP_ALLOWANCE, SECONDS, Input


def read_dates(g: Graph) -> None:
    """Until this is called, the input of a date stands for its gap. Afterwards it is the date.

    Dates that gaps are only measured from join the inputs at the end, so the others keep their positions.
    """
    trained, g.nodes = g.nodes, []
    gaps = {}
    for column in g.columns:
        if column.gap:
            for other in (each for each in column.ends if each.name not in g.inputs):
                g.columns += (other,)
                g.inputs[other.name] = Value(g, other.name)
            gaps[column.name] = _gap(g, column).name
    for node in trained:
        node.input[:] = [gaps.get(name, name) for name in node.input]
    g.nodes += trained


def _gap(g: Graph, column: Input) -> Value:
    """The same steps as in `Input.measured`."""
    assert column.gap
    start, end = (g.inputs[each.name] for each in column.ends)
    if column.is_by_day:
        start, end = (g.each("Floor", each / DAY) * DAY for each in (start, end))
    if column.gap.unit == "year":
        return g.each("Floor", (end - start + LEAP_ALLOWANCE) / SECONDS["year"])
    return (end - start) / SECONDS[column.gap.unit]
