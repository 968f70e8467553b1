"""Snapshots for BI tools: files that DuckDB 1.4 opens, with no plugin and no lock on the source."""

from dq_plugin.publishing.snapshot import Snapshot, publish

__all__ = ["Snapshot", "publish"]
