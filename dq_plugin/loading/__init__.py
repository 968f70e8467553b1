"""Read files, as people save them, into tables."""

from dq_plugin.loading.options import Options
from dq_plugin.loading.tables import Loaded, load

__all__ = ["Loaded", "Options", "load"]
