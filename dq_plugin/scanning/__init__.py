"""Learn a table's rules from its own data, and find the cells that break them."""

from dq_plugin.scanning.runner import scan
from dq_plugin.scanning.summary import Scan

__all__ = ["Scan", "scan"]
