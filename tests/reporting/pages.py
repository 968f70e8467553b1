"""Write a report, and read it as text or in a browser."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest

import dq_plugin as dq

# The report may run no script, so a page around it does the measuring.
INSPECTOR = """<!DOCTYPE html>
<iframe src="report.html" width="1280"></iframe><iframe src="report.html" width="390"></iframe><pre></pre>
<script>
onload = () => document.querySelector("pre").textContent = JSON.stringify(Array.from(frames, frame => {
  const page = frame.document, all = selector => [...page.querySelectorAll(selector)];
  const marks = card => [...card.querySelectorAll("path.line, path.area, .track, td")];
  return {
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    scrolling: all(".card, .pans").filter(x => x.scrollWidth > x.clientWidth).length,
    titles: all("h3").map(title => title.textContent),
    headings: all("h2").map(title => title.firstChild.textContent.trim()),
    blank: all("figure").filter(card => !marks(card).some(x => x.getBoundingClientRect().width > 10)).length,
    foreign: all("img, script, link").length + frame.performance.getEntriesByType("resource").length,
    colour: frame.getComputedStyle(page.querySelector("path.line.first") || page.body).stroke,
    brokenNames: all(".name, .cut, .label div, .about strong").filter(
      x => /^\\w{1,25}$/.test(x.textContent) && x.offsetHeight > 26
    ).length,
  };
}));
</script>"""


def written(con, folder, **options):
    return dq.report(con, folder / "report.html", **options).read_text(encoding="utf-8")


def words(page):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page)).split())


def inspected(folder):
    """What the folder's report looks like on a desktop and on a phone."""
    (folder / "inspector.html").write_text(INSPECTOR)
    command = [
        shutil.which("chromium") or pytest.skip("The report is drawn by Chromium, which is not on PATH"),
        *["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"],
        *["--disable-background-networking", "--disable-component-update", "--allow-file-access-from-files"],
        *["--no-sandbox"] * (os.geteuid() == 0),
        f"--user-data-dir={folder / 'profile'}",
        "--dump-dom",
        (folder / "inspector.html").as_uri(),
    ]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=120).stdout
    return json.loads(html.unescape(re.search("<pre>(.*?)</pre>", dom)[1]))
