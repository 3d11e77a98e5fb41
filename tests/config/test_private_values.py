"""Free-form settings and `${NAME}` reach the tool, and neither a folder nor a message."""

import os
import pickle

import pytest

from toolformer_ray import UserError, api, tool
from toolformer_ray.cli.main import main
from toolformer_ray.config.job_file import config_from_json, config_to_json
from toolformer_ray.config.stored import stored_settings
from toolformer_ray.config.variables import with_location_variables
from toolformer_ray.errors import RunError, quote
from toolformer_ray.toolbox.hosting.specs import JobSpec
from toolformer_ray.toolbox.loading import load_tools

OPTIONS = {"account": 987654321012, "pairs": [["X-Service", "sesame"]], "dsn": "me/barley@db", "region": "north"}


def echo(**options):
    @tool(demonstrations=["It is [Echo(a)] red."])
    def echo(mode: str) -> str:
        """Gives its options, or fails with them."""
        if mode == "fail":
            raise ValueError(f"refused {list(options.values())}")
        return options["word"]

    return echo


def job(options, **more):
    return api.job(tools={"echo": {"source": f"{__name__}:echo", "options": options, **more}})


def test_a_folder_gets_names_and_what_is_public():
    tools = {
        "mine": {"source": "a.py:b", "options": OPTIONS, "public": ["region"]},
        "remote": {"mcp": {"tool": "a", "url": "https://host/sesame"}},
        "local": {"mcp": {"tool": "a", "command": ["serve", "-p", "sesame"]}},
        "mt": {"options": {"model": "small"}},
    }
    stored = stored_settings(api.job(tools=tools, engine={"options": {"batch_tokens": 5, "other": "sesame"}}))
    assert stored["tools"]["mine"]["options"] == dict.fromkeys(OPTIONS, "<hidden>") | {"region": "north"}
    assert stored["tools"]["mt"]["options"] == {"model": "small"}
    assert stored["engine"]["options"] == {"batch_tokens": 5, "other": "<hidden>"}
    assert "sesame" not in str(stored)
    assert stored_settings(config_from_json(stored)) == stored


def test_stored_settings_ask_for_the_job_file():
    with pytest.raises(UserError, match="give the job file"):
        load_tools(config_from_json(stored_settings(job(OPTIONS))))


def test_a_failing_tool_does_not_show_its_options(monkeypatch):
    monkeypatch.setenv("WORD", "millet")
    with pytest.raises(RunError) as caught:
        api.call("Echo(fail)", config=job(OPTIONS | {"word": "a ${WORD}"}, public=["region", "word"]))
    shown = "['<hidden>', '<hidden>']], '<hidden>', 'north', 'a <hidden>']"
    assert str(caught.value).endswith(f"refused [<hidden>, [{shown}")


def test_a_reference_is_filled_only_for_the_tool(monkeypatch):
    config = job({"word": "${WORD} $${WORD}"}, public=["word"])
    with pytest.raises(UserError, match=r"tools\.echo\.options\.word refers to .*export WORD"):
        load_tools(config)
    monkeypatch.setenv("WORD", "sesame")
    assert api.call("Echo(a)", config=config) == "sesame ${WORD}"
    assert "sesame" not in str([config_to_json(config), stored_settings(config), JobSpec(config)])


def test_a_worker_gets_the_drivers_variables_and_blanks_them(monkeypatch):
    monkeypatch.setenv("WORD", "sesame")
    sent = pickle.dumps(JobSpec(api.job(engine={"options": {"word": "${WORD}"}})))
    del os.environ["WORD"]
    monkeypatch.setattr("toolformer_ray.util.redact._private", set())
    assert pickle.loads(sent).enter().engine.options == {"word": "sesame"}
    assert quote(OSError("no sesame")) == "no <hidden>"


def test_a_location_takes_a_reference_only_where_no_folder_records_it(monkeypatch):
    monkeypatch.setenv("WORD", "sesame")
    config = with_location_variables(api.job("https://host/a.jsonl?sig=${WORD}", out="s3://me:${WORD}@bucket/run"))
    assert (config.input, config.out) == (("https://host/a.jsonl?sig=sesame",), "s3://me:sesame@bucket/run")
    assert "sesame" not in str(stored_settings(config))
    with pytest.raises(UserError, match="would record"):
        with_location_variables(api.job("https://host/${WORD}/a.jsonl"))


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        ("tools: {a: {options: {pin: sesame, b: ${B}}}}", []),
        ("tools: {a: {options: [sesame]}}", []),
        ("tools: {a: {mcp: {tool: a, command: serve sesame}}}", []),
        ("", ["--set", "tools.a.options.pin=[sesame"]),
    ],
)
def test_a_mistake_in_the_job_does_not_repeat_a_private_value(tmp_path, capsys, text, flags):
    (tmp_path / "job.yaml").write_text(text)
    assert main(["annotate", "--config", str(tmp_path / "job.yaml"), *flags]) == 2
    assert "sesame" not in capsys.readouterr().err
