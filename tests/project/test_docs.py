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
from tests.support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    return re.findall(r"^```(sql|python|sh)\n(.*?)^```$", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.xdist_group("demo")
@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_examples_run_in_the_demo_folder(demo, page, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(demo[0], tmp_path / "demo"))
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    names = {}
    for language, code in examples(page):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
        elif language == "sh":
            subprocess.run(["bash", "-ec", code], check=True)
        else:
            with dq.connect("demo.duckdb") as con:
                for statement in con.extract_statements(code):
                    con.execute(statement).fetchall()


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
