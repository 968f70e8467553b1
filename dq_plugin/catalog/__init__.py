"""What the plugin keeps in a database: its macros, every model version, and the active models' SQL."""

from dq_plugin.catalog import objects
from dq_plugin.catalog.activation import activate, check_name, store
from dq_plugin.catalog.install import install, uninstall
from dq_plugin.catalog.versions import (
    Kind,
    Model,
    active_models,
    load,
    load_graph,
    load_tables,
    next_version,
    table_name,
)

__all__ = [
    "Kind",
    "Model",
    "activate",
    "active_models",
    "check_name",
    "install",
    "load",
    "load_graph",
    "load_tables",
    "next_version",
    "objects",
    "store",
    "table_name",
    "uninstall",
]
