"""A dbt-duckdb plugin. In profiles.yml, add `plugins: [{module: dq_plugin.dbt}]` to the target."""

from typing import Any

from dbt.adapters.duckdb.plugins import BasePlugin
from duckdb import DuckDBPyConnection

from dq_plugin.catalog import shadows
from dq_plugin.catalog.connection import enable


class Plugin(BasePlugin):  # type: ignore[misc]
    """Gives dbt's models and tests the macros, and the models' fast forms. `engine` is its one setting."""

    def initialize(self, plugin_config: dict[str, Any]) -> None:
        self._engine = plugin_config.get("engine", "auto")

    def configure_connection(self, conn: DuckDBPyConnection) -> None:
        enable(conn, engine=self._engine)

    def configure_cursor(self, cursor: DuckDBPyConnection) -> None:
        # dbt runs everything on cursors, which do not see their parent's TEMP macros.
        shadows.refresh(cursor, self._engine)
