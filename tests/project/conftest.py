import shutil
import subprocess
import sys
import venv
from pathlib import Path

import duckdb
import pytest

from tests.support import ROOT

PIP = [sys.executable, "-m", "pip", "--quiet"]


def install(source, folder):
    """The `dq` command of an environment that has this source, and our dependencies without JAX."""
    venv.create(folder, symlinks=True)
    (packages,) = folder.glob("lib/python*/site-packages")
    # A path alone runs no .pth file there, so the checkout's editable install stays out of reach.
    (packages / "dependencies.pth").write_text(str(Path(duckdb.__file__).parent.parent))
    (packages / "no_jax.pth").write_text("import sys; sys.modules['jax'] = None")
    options = ["--no-deps", "--no-build-isolation", "--ignore-installed"]
    subprocess.run([*PIP, "--python", folder / "bin" / "python", "install", *options, source], check=True)
    return folder / "bin" / "dq"


@pytest.fixture(scope="session")
def source(tmp_path_factory):
    """A copy of what a build reads, so that the build leaves nothing in the working tree."""
    folder = tmp_path_factory.mktemp("source")
    for name in ("dq_plugin", "sql", "fixtures"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, folder)
    return folder


@pytest.fixture(scope="session")
def wheel(source, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run([*PIP, "wheel", "--no-deps", "--no-build-isolation", "-w", folder, source], check=True)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="session")
def demo(wheel, tmp_path_factory):
    """The folder that `dq demo` wrote, and what it printed, from the wheel and outside the checkout."""
    folder = tmp_path_factory.mktemp("demo")
    command = install(wheel, folder / "environment")
    return folder / "dq-demo", subprocess.check_output([command, "demo"], cwd=folder, text=True)
