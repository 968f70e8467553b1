"""The manual is complete, and its examples run."""

import inspect
import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import dq_plugin as dq
from dq_plugin.cli.methods import METHODS, method_class
from tests.support import ROOT, git

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


RELEASED = "29dd817"
RELEASED_PAGES = ["README.md", *(f"docs/{name}.md" for name in (
    "anomalies", "architecture", "audits", "bayes", "bi-tools", "integrations", "loading", "models",
    "monitor", "registering", "report", "scorecard", "sql-reference", "validation",
))]  # fmt: skip


def examples(text):
    return re.findall(r"^```(sql|python|sh|console)\n(.*?)^```$", text, re.DOTALL | re.MULTILINE)


@pytest.mark.xdist_group("demo")
@pytest.mark.parametrize("page", [x for x in PAGES if examples(x.read_text())], ids=lambda page: page.name)
def test_examples_run_in_the_demo_folder(demo, page, tmp_path, monkeypatch):
    run_examples(page.read_text(), demo, tmp_path, monkeypatch)


@pytest.mark.xdist_group("demo")
@pytest.mark.parametrize("page", RELEASED_PAGES)
def test_the_released_manuals_examples_still_run(demo, page, tmp_path, monkeypatch):
    text = git("show", f"{RELEASED}:{page}") or pytest.skip("This copy lacks the project's git history")
    assert examples(text)
    run_examples(text, demo, tmp_path, monkeypatch)


def run_examples(text, demo, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(demo[0], tmp_path / "demo"))
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    names = {}
    for language, code in examples(text):
        if language == "python":
            exec(code, names)
        elif language == "sh":
            subprocess.run(["bash", "-ec", code], check=True)
        elif language == "console":
            run_session(code)
        else:
            with dq.connect("demo.duckdb") as con:
                for statement in con.extract_statements(code):
                    con.execute(statement).fetchall()


def run_session(text):
    """Each command after a `$` prints the lines below it. `...` stands for anything."""
    for command, shown in re.findall(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", text, re.MULTILINE):
        done = subprocess.run(["bash", "-c", command], capture_output=True, text=True)
        assert done.returncode == int("HELD" in shown), done.stderr
        pattern = ".*".join(map(re.escape, re.split(r"\s*\.\.\.\s*", shown.strip())))
        assert re.fullmatch(pattern, done.stdout.strip(), re.DOTALL), f"{command} prints\n{done.stdout}"


def test_the_reference_has_every_macro_command_and_setting():
    for name, text in runpy.run_path(str(ROOT / "docs" / "reference.py"))["pages"]().items():
        assert (ROOT / "docs" / name).read_text() == text, "Run make reference."
        assert "```sql\n\n```" not in text, "A macro's header has no example."


@pytest.mark.parametrize("name", METHODS)
def test_every_setting_is_explained(name):
    method = method_class(name)
    for setting in inspect.signature(method).parameters:
        assert re.search(rf"^ +(\w+, )*{setting}(, \w+)*: \S", method.__doc__, re.MULTILINE), setting


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([\w./-]*)#?([\w-]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
    assert page.name == "README.md" or f"docs/{page.name}" in PAGES[0].read_text()
