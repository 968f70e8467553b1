"""Alerts, as a web server on loopback receives them."""

import json
import logging
import shutil
import sys
import threading
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from typer.testing import CliRunner

import dq_plugin as dq
from dq_plugin.auditing.alerts import Outcome
from dq_plugin.auditing.alerts_delivery import Destination
from dq_plugin.auditing.checks import read_checks
from dq_plugin.cli.commands import app
from dq_plugin.db.errors import SettingError

SECRET = "t0ps3cret"
NEGATIVE = {"negative": {"query": "FROM claims WHERE amount < 0 ORDER BY id"}}
MEND, BREAK = "UPDATE claims SET amount = abs(amount)", "UPDATE claims SET amount = -1 WHERE id = 1"


class Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        name = self.path.split("/")[1]
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if name not in self.server.down:
            self.server.received[name].append(message)
        self.send_response(500 if name in self.server.down else 200)
        self.end_headers()

    def log_message(self, *arguments):
        pass


class Inbox(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Hook)
        self.received, self.down = defaultdict(list), set()

    def to(self, name="team", **settings):
        return {name: {"url": f"json://127.0.0.1:{self.server_port}/{name}/${{HOOK_TOKEN}}", **settings}}

    def file(self, path, query="FROM claims WHERE amount < 0", name="team"):
        path.parent.mkdir(exist_ok=True)
        url = self.to(name)[name]["url"]
        path.write_text(f'[alerts.team]\nurl = "{url}"\n[checks.negative]\nquery = "{query}"')
        return path

    def take(self, name="team"):
        return [each["message"] for each in self.received.pop(name, [])]


@pytest.fixture
def inbox(monkeypatch):
    monkeypatch.setenv("HOOK_TOKEN", SECRET)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Inbox() as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def stored(db):
    with dq.connect(db) as con:
        con.execute("CREATE TABLE claims AS SELECT -1 AS amount")
    return db


def test_a_message_goes_out_when_a_check_turns_bad_or_recovers_and_on_no_other_night(claims, inbox):
    nights = []
    for change in (MEND, BREAK, "UPDATE claims SET amount = -2 WHERE id = 2", MEND, MEND, BREAK):
        claims.execute(change)
        run = dq.audit(claims, {"checks": NEGATIVE, "alerts": inbox.to()})
        nights.append([(x["type"], x["title"], x["message"]) for x in inbox.received.pop("team", [])])
    bad = [("failure", "dq: 1 problem in memory", "FAIL negative: column amount; 1 failing row")]
    assert nights == [[], bad, [], [("success", "dq: 1 recovered in memory", "RECOVERED negative")], [], bad]
    assert str(run).endswith('Sent an alert to "team", with 1 change.')


def test_a_failed_delivery_is_tried_again_for_that_destination_only(claims, inbox):
    checks = {"checks": NEGATIVE, "alerts": inbox.to("team") | inbox.to("pager")}
    inbox.down.add("team")
    run = dq.audit(claims, checks)
    assert (run.run_id, run.exit_code) == (1, 1)
    assert [(x.destination, bool(x.problem)) for x in run.alerts] == [("team", True), ("pager", False)]
    assert (inbox.take(), len(inbox.take("pager"))) == ([], 1)

    assert [x.destination for x in dq.audit(claims, checks).alerts] == ["team"]
    inbox.down.clear()
    dq.audit(claims.execute(MEND), checks)
    (late,) = inbox.take()
    assert late.startswith("FAIL negative: column amount; 10 failing rows (20")
    assert late.endswith(" UTC)\nRECOVERED negative")
    assert inbox.take("pager") == ["RECOVERED negative"]
    assert dq.audit(claims, checks).alerts == []


def test_an_interruption_while_sending_loses_neither_the_run_nor_the_alert(claims, inbox, monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    checks = {"checks": NEGATIVE, "alerts": inbox.to()}
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Destination, "send", interrupt)
        dq.audit(claims, checks)
    assert (dq.audit(claims, checks).run_id, len(inbox.take())) == (2, 1)


def test_it_names_columns_and_counts_and_no_value(con, inbox):
    con.execute("CREATE TABLE people AS SELECT 1 AS id, 'Zelda' AS who, NULL::DATE born, who AS column_name")
    con.execute("CREATE TABLE findings AS SELECT 'born' AS column_name, true AS dq_flag, 'Zelda' AS note")
    con.execute("CREATE TABLE nobody (id INT)")
    queries = {
        "rule": "FROM dq_not_null('people', born) WHERE id > 0",
        "key": "FROM dq_orphans('people', id, 'nobody', id)",
        "plain": "SELECT id, column_name FROM people WHERE who = 'Zelda' AND born IS NULL",
        "found": "FROM findings WHERE dq_flag",
        "joined": "SELECT id FROM people JOIN findings ON who = note",
        "broken": "SELECT error(who) FROM people",
        "empty": "FROM nobody WHERE id < 0",
    }
    checks = {name: {"query": query} for name, query in queries.items()}
    dq.audit(con, {"checks": checks, "alerts": inbox.to()})
    assert inbox.take()[0].splitlines() == [
        "ERROR broken: could not run; dq_results says why",
        "FAIL rule: column born; 1 failing row",
        "FAIL key: column id; 1 failing row; its source is empty; dq_results says why",
        "FAIL plain: columns who, born; 1 failing row",
        "FAIL found: column born; 1 failing row",
        "FAIL joined: columns who, note; 1 failing row",
        "FAIL empty: its source is empty; dq_results says why",
    ]


@pytest.mark.parametrize("form", ["text", "html", "markdown"])
def test_users_text_stays_text(claims, inbox, form):
    text = "<!channel> @everyone <b>[pay](x)"
    alerts = {"team": {"url": f"{inbox.to()['team']['url']}?format={form}"}}
    check = NEGATIVE["negative"] | {"description": text}
    dq.audit(claims, {"checks": {f"{text}\nRECOVERED": check}, "alerts": alerts})
    (message,) = inbox.take()
    assert not any(each in message for each in ("<!channel", "@everyone", "<b>", "](", "\n"))
    assert form != "text" or message.replace("\u200b", "").count(text) == 2


def test_only_and_warnings_leave_the_other_checks_as_they_were(claims, inbox):
    small = {"small": {"query": "FROM claims WHERE id < 3", "severity": "warn"}}
    checks = {"checks": NEGATIVE | small, "alerts": inbox.to() | inbox.to("pager", warnings=False)}
    for only in ("small", "negative", "small", ()):
        dq.audit(claims, checks, only=only)
    failure = "FAIL negative: column amount; 10 failing rows"
    assert inbox.take() == ["WARN small: column id; 2 failing rows", failure]
    assert inbox.take("pager") == [failure]


def test_each_checks_file_has_its_own_memory_wherever_it_is_run_from(stored, inbox, tmp_path, monkeypatch):
    inbox.file(tmp_path / "a" / "checks.toml")
    inbox.file(tmp_path / "b" / "checks.toml", "FROM claims WHERE amount > 0", "other")
    with dq.connect(stored) as con:
        for name in "aba":
            dq.audit(con, tmp_path / name / "checks.toml")
    monkeypatch.chdir(shutil.copytree(tmp_path, tmp_path.with_name(f"{tmp_path.name}-moved")) / "a")
    with dq.connect(f"../{stored.name}") as con:
        dq.audit(con, "checks.toml")
    assert (len(inbox.take()), inbox.take("other")) == (1, [])


def test_a_read_only_audit_sends_nothing_and_says_so(stored, inbox):
    with dq.connect(stored, read_only=True) as con:
        assert "read-only" in str(dq.audit(con, {"checks": NEGATIVE, "alerts": inbox.to()}).alerts[0])
    assert not inbox.received


@pytest.mark.parametrize("fault", ["HOOK_TOKEN is not set", ".[alerts]", "Apprise knows"])
def test_a_destination_that_cannot_work_is_reported_before_it_is_needed(claims, inbox, monkeypatch, fault):
    good = {"checks": NEGATIVE, "alerts": inbox.to()}
    with monkeypatch.context() as patch:
        checks = good | {"alerts": {"team": {"url": "nonesuch://x"}}} if "knows" in fault else good
        if "TOKEN" in fault:
            patch.delenv("HOOK_TOKEN")
        if "[alerts]" in fault:
            patch.setitem(sys.modules, "apprise", None)
        for change, code in ((MEND, 0), (BREAK, 1)):
            run = dq.audit(claims.execute(change), checks)
            assert (run.exit_code, fault in str(run)) == (code, True)
    dq.audit(claims, good)
    assert len(inbox.take()) == 1


def test_the_url_is_in_no_output_log_or_stored_byte(stored, inbox, tmp_path, caplog):
    caplog.set_level(logging.DEBUG, "apprise")
    path = inbox.file(tmp_path / "checks.toml")
    path.write_text(path.read_text().replace("${HOOK_TOKEN}", SECRET))
    inbox.down.add("team")
    for form in ("table", "json", "junit"):
        done = CliRunner().invoke(app, ["audit", str(stored), str(path), "--format", form])
        assert (done.exit_code, 'Cannot send alerts to "team"' in done.output) == (1, True)
        assert SECRET not in done.output
    assert SECRET not in caplog.text + repr(read_checks(path))
    assert SECRET.encode() not in stored.read_bytes()


@pytest.mark.parametrize(
    "alerts",
    [
        f"x://{SECRET}",
        [f"x://{SECRET}"],
        {"team": f"x://{SECRET}"},
        {f"x://{SECRET}": {"url": "x"}},
        {"team": {"url": [f"x://{SECRET}"]}},
        {"team": {"url": f"x://{SECRET}", "warning": False}},
        {"team": {"url": f"x://{SECRET}", "warnings": "no"}},
    ],
)
def test_a_mistake_in_the_section_is_refused_without_the_url(alerts):
    with pytest.raises(SettingError) as refusal:
        read_checks({"alerts": alerts})
    assert SECRET not in str(refusal.value)


def test_a_file_of_alerts_alone_tells_of_batches_and_of_each_new_column(con, inbox):
    with pytest.raises(SettingError, match="has no checks"):
        dq.audit(con, {"alerts": inbox.to()})
    alerts = read_checks({"alerts": inbox.to()}).alerts
    assert alerts.send(con) == []
    held = [Outcome("batches", "fail", columns=(column,)) for column in "abab"]
    alerts.queue(con, [*held, Outcome("batches", "pass"), held[0]])
    alerts.send(con)
    lines = [
        "FAIL batches: column a",
        "FAIL batches: column b",
        "RECOVERED batches",
        "FAIL batches: column a",
    ]
    assert inbox.take() == ["\n".join(lines)]


def test_a_long_message_keeps_the_worst(con, inbox):
    alerts = read_checks({"alerts": inbox.to()}).alerts
    alerts.queue(con, [*(Outcome(f"w{i}", "warn") for i in range(24)), Outcome("last", "fail")])
    alerts.send(con)
    first, *_, last = inbox.take()[0].splitlines()
    assert (first, last) == ("FAIL last", "The table dq_alerts has 5 more.")


def test_each_value_of_a_named_variable_has_its_own_memory(con, monkeypatch):
    titles = []
    monkeypatch.setattr(Destination, "verify", lambda self: None)
    monkeypatch.setattr(Destination, "send", lambda self, title, body, kind: titles.append(title))
    file = {
        "checks": {"c": {"query": "SELECT $day WHERE $region = 'west'"}},
        "alerts": {"team": {"url": "json://localhost", "per": "region"}},
    }
    for day, region in enumerate(["west", "east"] * 2):
        dq.audit(con, file, vars={"day": day, "region": region})
    assert titles == ["dq: 1 problem in memory, region west"]
    with pytest.raises(SettingError, match="--var region"):
        dq.audit(con, file, vars={"day": 1})
