import subprocess
import sys
import sysconfig
import venv

import pytest

from tests.support import ROOT

PIP = [sys.executable, "-m", "pip", "--quiet"]


def install(source, folder):
    """The `dq` command of an environment that has this source, and only the dependencies from ours."""
    venv.create(folder, symlinks=True)
    (packages,) = folder.glob("lib/python*/site-packages")
    # A path alone runs no .pth file there, so the checkout's editable install stays out of reach.
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    options = ["--no-deps", "--no-build-isolation", "--ignore-installed"]
    subprocess.run([*PIP, "--python", folder / "bin" / "python", "install", *options, source], check=True)
    return folder / "bin" / "dq"


@pytest.fixture(scope="session")
def repository(tmp_path_factory):
    """A git repository of the working tree as it is."""
    folder = tmp_path_factory.mktemp("repository")
    git = ["git", f"--git-dir={folder / '.git'}", "-c", "user.name=test", "-c", "user.email=test@example.com"]
    subprocess.run(["git", "init", "--quiet", folder], check=True)
    subprocess.run([*git, f"--work-tree={ROOT}", "add", "--all"], check=True, cwd=ROOT)
    subprocess.run([*git, "commit", "--quiet", "--message=Copy"], check=True, cwd=folder)
    subprocess.run([*git, "checkout", "--quiet", "--", "."], check=True, cwd=folder)
    return folder


@pytest.fixture(scope="session")
def wheel(repository, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run([*PIP, "wheel", "--no-deps", "--no-build-isolation", "-w", folder, repository], check=True)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="session")
def demo(wheel, tmp_path_factory):
    """The folder that `dq demo` wrote, and what it printed, from the wheel and outside the checkout."""
    folder = tmp_path_factory.mktemp("demo")
    command = install(wheel, folder / "environment")
    return folder / "dq-demo", subprocess.check_output([command, "demo"], cwd=folder, text=True)
