"""The rows of `dq_models`."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal

from duckdb import DuckDBPyConnection

from dq_plugin.db.errors import ModelError
from dq_plugin.db.fetching import value
from dq_plugin.db.quoting import identifier, literal
from dq_plugin.db.wording import did_you_mean, listed
from dq_plugin.graph.signature import Function, Gap, Input, Output, Signature

if TYPE_CHECKING:
    import pyarrow as pa

Kind = Literal["anomaly", "probability", "prediction", "class", "diagnosis", "series"]
"""What a model's score is: how strange a row is, its probability of being bad, a regressor's prediction, the
probability of its leading class or diagnosis, or how far a point in time is from its forecast."""

NOW = "make_timestamp(epoch_us(now()))"
"""SQL for the time in UTC, whatever the connection's zone."""

_PLAIN = (
    "name", "version", "method", "kind", "source", "target", "training_filter", "threshold", "digest",
    "fingerprint", "alias_of",
)  # fmt: skip
_JSON = ("settings", "figures", "views", "drift_cuts", "heavy_parts")
_SIGNATURE = ("inputs", "outputs", "functions")


@dataclass(frozen=True, kw_only=True)
class Model:
    """A version of a model, all but its graph.

    Attributes:
        source: The training table, as `Relation.sql`.
        target, training_filter: The `target` and `where` of training, as the user wrote them.
        threshold: The score from which a row is flagged, unless the method flags by another rule.
        figures: What training measured, for people to read.
        views: The SELECT behind each view `NAME_<key>`, which exists while this version is active.
        drift_cuts: For each feature and then the score, the edges that drift counts by; None for categories.
        heavy_parts: The parts of the signature that a plugin connection runs in the UDF.
        digest: Names the private macros, so that a TEMP one can only ever stand in for the same graph.
        fingerprint: A hash of the training rows.
        alias_of: The model that this is a copy of, if it is an alias.
    """

    name: str = ""
    version: int = 0
    method: str
    kind: Kind
    source: str = ""
    target: str | None
    training_filter: str | None
    threshold: float | None = None
    signature: Signature = field(default_factory=Signature)
    settings: Mapping[str, Any]
    figures: Mapping[str, Any]
    views: Mapping[str, str] = field(default_factory=dict)
    drift_cuts: Sequence[Sequence[float] | None] = ()
    heavy_parts: Sequence[str] = ()
    digest: str = ""
    fingerprint: str | None = None
    alias_of: str | None = None

    def macro(self, part: str) -> str:
        """The name of the private macro that computes a part's outputs."""
        return f"_dq_{self.digest}_{part}"

    def table(self, key: str) -> str:
        """The quoted name of one of this version's private tables."""
        return identifier(table_name(self.name, self.version, key))

    def showing(self, keys: Iterable[str]) -> "Model":
        """The model with a view `NAME_<key>` of each of these private tables."""
        return replace(self, views={key: f"FROM {self.table(key)}" for key in keys})

    @property
    def input_alias(self) -> str:
        """What its SQL calls the table that it scores. DuckDB's error for a missing column shows this."""
        return identifier(f"input of model {self.name}")


def owner(name: str) -> str:
    """What a model's functions and views are marked with."""
    return f"model {identifier(name)}"


def table_name(name: str, version: int, key: str) -> str:
    """The name of a private table that belongs to one version."""
    return f"_dq_{name}_v{version}_{key}"


def next_version(con: DuckDBPyConnection, name: str) -> int:
    return int(value(con, f"SELECT coalesce(max(version), 0) + 1 FROM dq_models WHERE {named(name)}"))


def insert(con: DuckDBPyConnection, model: Model, graph: bytes) -> None:
    """Add a version that is not active. An alias has the training time of its original."""
    trained_at = NOW
    if model.alias_of:
        original = f"{named(model.alias_of)} AND version = {model.version}"
        trained_at = f"(SELECT trained_at FROM dq_models WHERE {original})"
    nested = asdict(model.signature) | {key: getattr(model, key) for key in _JSON}
    cells = {key: getattr(model, key) for key in _PLAIN} | {"graph": graph}
    cells |= {key: _json(each) for key, each in nested.items()}
    con.execute(
        f"INSERT INTO dq_models (active, trained_at, {', '.join(cells)}) "
        f"VALUES (false, {trained_at}, {', '.join('?' * len(cells))})",
        list(cells.values()),
    )


def load(con: DuckDBPyConnection, name: str, version: int | None = None) -> Model:
    """A model's active version, or the given one."""
    wanted = "active" if version is None else f"version = {int(version)}"
    if found := _select(con, f"{named(name)} AND {wanted}"):
        return found[0]
    if versions := value(
        con, f"SELECT string_agg(version, ', ' ORDER BY version) FROM dq_models WHERE {named(name)}"
    ):
        problem = "active version" if version is None else f"version {version}"
        raise ModelError(
            f'Model "{name}" has no {problem}. Its versions are {versions}; dq activate picks one.'
        )
    names = value(con, "SELECT list(DISTINCT name ORDER BY name) FROM dq_models") or []
    hint = did_you_mean(
        name, names, f"The models are {listed(names)}." if names else "Train one with dq train."
    )
    raise ModelError(f'There is no model "{name}". {hint}')


def every_version(con: DuckDBPyConnection, name: str) -> list[Model]:
    return _select(con, named(name))


def active_models(con: DuckDBPyConnection, kind: Kind | None = None) -> list[Model]:
    """The active version of each model, or of each of one kind."""
    return _select(con, f"active AND kind = {literal(kind)}" if kind else "active")


def load_graph(con: DuckDBPyConnection, model: Model) -> bytes:
    """The model's ONNX file."""
    return bytes(
        value(con, f"SELECT graph FROM dq_models WHERE {named(model.name)} AND version = {model.version}")
    )


def load_tables(con: DuckDBPyConnection, model: Model) -> dict[str, "pa.Table"]:
    """A record model's private tables, by their keys."""
    return {key: con.sql(f"FROM {model.table(key)}").to_arrow_table() for key in (*model.views, "profile")}


def named(name: str) -> str:
    """The condition for a model's rows. Names ignore case, as SQL's do."""
    return f"lower(name) = lower({literal(name)})"


def _select(con: DuckDBPyConnection, condition: str) -> list[Model]:
    columns = ", ".join([*_SIGNATURE, *_PLAIN, *_JSON])
    rows = con.execute(f"SELECT {columns} FROM dq_models WHERE {condition} ORDER BY name").fetchall()
    return [
        Model(
            signature=_signature(*map(json.loads, (inputs, outputs, functions))),
            **dict(zip(_PLAIN, cells, strict=False)),
            **dict(zip(_JSON, map(json.loads, cells[len(_PLAIN) :]), strict=True)),
        )
        for inputs, outputs, functions, *cells in rows
    ]


def _signature(inputs: list[Any], outputs: list[Any], functions: list[Any]) -> Signature:
    return Signature(
        tuple(Input(**x | {"gap": Gap(**x["gap"]) if x.get("gap") else None}) for x in inputs),
        tuple(Output(x["name"], x["kind"], x["width"], tuple(x["labels"])) for x in outputs),
        tuple(Function(**each) for each in functions),
    )


def _json(content: Any) -> str:
    """Arrays become lists, and other objects, such as a classifier among the settings, their repr."""
    return json.dumps(
        content,
        ensure_ascii=False,
        default=lambda each: each.tolist() if hasattr(each, "tolist") else repr(each),
    )
