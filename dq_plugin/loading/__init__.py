"""Read files, as people save them, into tables."""

from dq_plugin.loading.options import Options
from dq_plugin.loading.tables import Loaded, load, load_as_found

__all__ = ["Loaded", "Options", "load", "load_as_found"]
