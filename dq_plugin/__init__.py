"""Find bad records and check scoring models inside DuckDB."""

from dq_plugin.connection import connect, enable
from dq_plugin.errors import DqError

__all__ = ["DqError", "connect", "enable"]
