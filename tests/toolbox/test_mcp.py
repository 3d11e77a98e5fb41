import json
import logging
import socket
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pytest

from toolformer_ray.config.job_file import config_to_json, load_config
from toolformer_ray.errors import SetupError, UserError
from toolformer_ray.toolbox.loading import load_tool
from toolformer_ray.toolbox.outcome import Miss, Request
from toolformer_ray.toolbox.running import OpenTool

COMMAND = [sys.executable, str(Path(__file__).with_name("mcp_server.py"))]
SECRET = "sesame-4711"


@pytest.fixture(autouse=True)
def environment(monkeypatch):
    monkeypatch.setenv("RIVER_KEY", SECRET)
    monkeypatch.setenv("UNLISTED", "leaked")


@contextmanager
def http_server():
    with socket.create_server(("127.0.0.1", 0)) as listening:
        descriptor, port = listening.fileno(), listening.getsockname()[1]
        process = subprocess.Popen([*COMMAND, str(descriptor)], pass_fds=[descriptor], stderr=subprocess.DEVNULL)
    try:
        yield {"url": f"http://127.0.0.1:{port}/mcp", "token_env": "RIVER_KEY"}
    finally:
        process.kill()
        process.wait()


@pytest.fixture(params=["stdio", "http"])
def server(request):
    if request.param == "stdio":
        yield {"command": COMMAND, "env": ["RIVER_KEY"]}
    else:
        with http_server() as settings:
            yield settings


def job(**mcp):
    entry = {"mcp": {"tool": "get_river", "name": "River", **mcp}, "demonstrations": ["On the [River(Rome)] Tiber."]}
    return load_config(None, {"tools": {"river": entry}})


def ask(opened, city):
    return opened.run([Request(city)])[0]


def test_results_errors_hangs_and_crashes_are_told_apart_and_leak_no_secret(server, capfd, caplog):
    caplog.set_level(logging.DEBUG)
    config = job(**server, known_input="Vienna", known_result="Danube")
    tool = load_tool(config, "river")  # it is on the last of three pages
    assert (tool.description, tool.read_only) == ("The river of a city.", True)
    with OpenTool(tool) as opened:
        opened.check()
        assert ask(opened, "Atlantis").drop is Miss.NO_RESULT
        assert ask(opened, "").drop is Miss.INVALID_ARGUMENTS
        echoed = ask(opened, "echo").result
        assert echoed.endswith("***")
        hidden = "Bearer <hidden>" if echoed.endswith("Bearer ***") else "***"  # errors lose any bearer token
        error = ask(opened, "error")
        assert error.drop is Miss.NO_RESULT and error.error.endswith(f"{hidden} is spent")

        process, refused = ask(opened, "process").result, ask(opened, "strict")
        assert refused.drop is Miss.INVALID_ARGUMENTS and SECRET not in refused.error
        assert ask(opened, "internal").drop is Miss.TOOL_FAILED
        assert ask(opened, "process").result == process
        assert [ask(opened, each).result for each in ("embedded", "blob", "link")] == ["Elbe", "Oder", "rivers://po"]
        assert "image content" in ask(opened, "image").error

        connection = opened._function._connection
        patient, connection._config = connection._config, replace(connection._config, timeout=0.3)
        assert "no answer in 0.3 s" in ask(opened, "hang").error
        connection._config = patient
        assert ask(opened, "Vienna").result == "Danube"

        assert ask(opened, "crash").drop is Miss.TOOL_FAILED
        if "command" in server:
            assert ask(opened, "unlisted").result == "unset"  # from a new process
        else:
            assert ask(opened, "Vienna").drop is Miss.TOOL_FAILED
    assert SECRET not in "".join([*capfd.readouterr(), caplog.text, json.dumps(config_to_json(config))])


def test_only_a_listed_tool_loads_and_side_effects_need_consent():
    with http_server() as server:
        with pytest.raises(UserError, match="nearest is 'get_river'"):
            load_tool(job(**server, tool="get_rivers"), "river")
        with pytest.raises(UserError, match="allow_side_effects"):
            load_tool(job(**server, tool="book_hotel"), "river")
        assert not load_tool(job(**server, tool="book_hotel", allow_side_effects=True), "river").read_only


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "exactly one"),
        ({"command": COMMAND, "env": ["NOT_SET_ANYWHERE"]}, "NOT_SET_ANYWHERE; export it"),
        ({"command": COMMAND, "env": [f"KEY={SECRET}"]}, "never their values"),
        ({"command": COMMAND, "token_env": "RIVER_KEY"}, "remove one"),
        ({"command": ["/no/such/program"]}, "run its command by hand"),
    ],
)
def test_a_wrong_setting_names_its_remedy(settings, message):
    with pytest.raises((UserError, SetupError), match=message) as raised:
        load_tool(job(**settings), "river")
    assert SECRET not in str(raised.value)


def test_a_url_that_holds_a_key_must_come_from_the_environment(monkeypatch):
    with http_server() as server:
        url = f"{server['url']}?key={SECRET}"
        with pytest.raises(UserError, match="use url_env"):
            load_tool(job(url=url), "river")
        monkeypatch.setenv("RIVER_URL", url)
        assert load_tool(job(url_env="RIVER_URL"), "river").name == "River"


def test_a_result_keeps_the_value_of_a_variable_that_is_no_secret(monkeypatch):
    monkeypatch.setenv("UNLISTED", "Lisbon")
    with OpenTool(load_tool(job(command=COMMAND, env=["RIVER_KEY", "UNLISTED"]), "river")) as opened:
        assert (ask(opened, "unlisted").result, ask(opened, "echo").result) == ("Lisbon", "you are ***")
        outage = ask(opened, "outage")  # from here on, the server answers every call with an error
        assert outage.drop is Miss.TOOL_FAILED and "no database" in outage.error
