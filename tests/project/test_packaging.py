import re
import shutil
import subprocess
import zipfile

import pytest

from tests.project.conftest import install
from tests.support import agreed_rows, git, run_dq

pytestmark = pytest.mark.xdist_group("demo")


def test_the_wheel_holds_every_source_file(source, wheel):
    places = {"dq_plugin": "dq_plugin", "sql": "dq_plugin/sql", "fixtures": "dq_plugin/fixtures"}
    expected = {
        f"{place}/{path.relative_to(source / folder)}"
        for folder, place in places.items()
        for path in (source / folder).rglob("*")
        if path.is_file()
    }
    assert {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name} == expected


def test_the_demo_from_the_wheel_catches_its_planted_faults(demo):
    folder, printed = demo
    assert re.findall(r"^FAIL +(\w+)", printed, re.MULTILINE) == [
        "one_row_per_service",
        "known_codes",
        "loan_inputs_stable",
    ]
    assert "invoiced is before served" in printed.split("\n== ")[1]
    assert "peak_value" in printed
    assert "What is wrong in visits" in (folder / "report.html").read_text()
    assert "service_check" in (folder / "report.html").read_text()
    assert agreed_rows(folder / "demo.duckdb", "SELECT count(DISTINCT method) FROM dq_models") == [(6,)]


def test_the_demo_overwrites_nothing_unless_told(tmp_path):
    (tmp_path / "loans.csv").write_text("mine")
    done = run_dq("demo", tmp_path)
    assert (done.returncode, (tmp_path / "loans.csv").read_text()) == (2, "mine")
    assert "--replace" in done.stderr


def test_an_install_from_a_git_url_equals_the_wheel(source, wheel, tmp_path):
    repository = shutil.copytree(
        source, tmp_path / "repository", ignore=shutil.ignore_patterns("build", "*.egg-info")
    )
    for words in (
        "init",
        "add --all",
        "-c user.name=test -c user.email=test@example.com commit --message=Copy",
    ):
        git(*words.split(), cwd=repository)
    command = install(f"git+{repository.as_uri()}", tmp_path / "environment")
    (packages,) = tmp_path.glob("environment/lib/python*/site-packages")
    archive = zipfile.ZipFile(wheel)
    for name in archive.namelist():
        assert ".dist-info/" in name or (packages / name).read_bytes() == archive.read(name), name
    assert "scan" in subprocess.check_output([command, "--help"], cwd=tmp_path, text=True)
