import pytest

from dq_plugin.runtime import udf


@pytest.fixture(params=["extension", "arrow"])
def adapter(request, monkeypatch):
    """Each way in which DuckDB can call the UDF."""
    udf.install_extension()
    if request.param == "arrow":
        monkeypatch.setattr(udf, "_IN_EXTENSION", "absent")
