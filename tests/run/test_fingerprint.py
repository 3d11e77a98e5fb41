"""What a resumed run may not change."""

import json
import shutil
import sys
from dataclasses import dataclass, field, replace
from pathlib import Path

import pytest

from toolformer_ray import UserError, api
from toolformer_ray.config.comparison import changed_settings
from toolformer_ray.infer.runtime import with_taught_tools
from toolformer_ray.run import digests as contents
from toolformer_ray.run.fingerprint import RunFingerprint, allow_repair, as_recorded
from toolformer_ray.run.record import METHOD_VERSION
from toolformer_ray.run.shards import read_record
from toolformer_ray.toolbox.loading import load_tools
from toolformer_ray.util.storage import Location

SOURCE = '''
from toolformer_ray import tool

def make(**options):
    @tool(demonstrations=["It is [Colour(a)] red."], paths=["table"])
    def colour(code: str) -> str:
        """Gives a colour."""
        from palette import mixing
    return colour
'''
FILES = {
    "mine.py": SOURCE,
    "palette/__init__.py": "",
    "palette/mixing.py": "from .shades import RED",
    "palette/shades.py": "RED = 1",
    "table/colours.csv": "a,red",
    "model/chat_template.jinja": "{{ messages }}",
    "unrelated.py": "",
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    for name, text in FILES.items():
        (file := tmp_path / "first" / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
    monkeypatch.chdir(tmp_path / "first")
    monkeypatch.setattr(sys, "path", [*sys.path])


def take(tools=None, **settings):
    mine = {"mine": {"source": "mine.py:make", "options": {"key": "sesame", "codes": {404: 1, "other": 2}}}}
    config = api.job(model="model", tools=tools or mine, **settings)
    return RunFingerprint.take(Location.of("run"), config, load_tools(config))


def begin(**settings):
    take(**settings).freeze(Location.of("run"), 1)


def resume(**settings):
    return take(**settings).check(Location.of("run"))


@pytest.mark.parametrize(
    ("file", "named"),
    [
        ("mine.py", "code of tools.mine"),
        ("palette/shades.py", "code of tools.mine"),
        ("table/colours.csv", r"data of tools.mine \(it reads table\)"),
    ],
)
def test_a_tools_changed_file_is_refused_until_the_user_vouches_for_it(file, named):
    begin()
    Path(file).write_text(FILES[file].replace("red", "tan").replace("1", "2"))
    with pytest.raises(UserError, match=f"{named}.*tools.mine.same_results=true"):
        resume()
    begin(**{"tools.mine.same_results": True})
    assert resume()


def test_a_copy_of_the_folder_resumes_and_so_do_free_changes(tmp_path, monkeypatch):
    begin()
    monkeypatch.chdir(shutil.copytree(".", tmp_path / "second", copy_function=shutil.copyfile))
    Path("unrelated.py").write_text("changed = True")
    assert resume(workers=3, **{"tools.mine.cap": 3, "tools.mine.public": ["codes"], "engine.options.batch_tokens": 9})


def test_a_changed_chat_template_is_refused():
    begin()
    Path("model/chat_template.jinja").write_text("{{ messages[0] }}")
    with pytest.raises(UserError, match="chat template of the model"):
        resume()


@pytest.mark.parametrize("owner", ["tools.mine", "engine"])
def test_a_private_value_is_compared_and_not_stored(owner, monkeypatch):
    settings = {f"{owner}.options.key": "${KEY}"}
    monkeypatch.setenv("KEY", "sesame")
    begin(**settings)
    assert "sesame" not in Path("run/shards/run.json").read_text()
    monkeypatch.setenv("KEY", "barley")
    with pytest.raises(UserError, match=f"options of {owner} changed"):
        resume(**settings)
    allow_repair(Location.of("run"), ["tools.other"])
    with pytest.raises(UserError):
        resume(**settings)
    allow_repair(Location.of("run"), [owner])
    assert resume(**settings)


def test_large_data_is_read_again_only_when_it_was_touched(monkeypatch):
    monkeypatch.setattr(contents, "_LARGE", 1)
    begin()
    read, digest = [], contents._digest
    monkeypatch.setattr(contents, "_digest", lambda file: read.append(file.name) or digest(file))
    assert resume() and "colours.csv" not in read
    Path("table/colours.csv").write_text("a,tan")
    with pytest.raises(UserError, match="data of"):
        resume()


@pytest.mark.parametrize("command", [["python3", "mine.py", "table/colours.csv"], ["python3", "-m", "mine"]])
def test_a_servers_script_counts_with_what_it_imports(command):
    found = {file.name for file in contents.command_files(command)}
    assert found == {"mine.py", "__init__.py", "mixing.py", "shades.py"}


def test_a_resume_keeps_the_pinned_revision_and_refuses_another_tool_version():
    begin(revision="abc", engine="torch")
    run, now = Location.of("run"), take()
    now = replace(now, config=as_recorded(now.config, read_record(run)))
    assert (now.config.revision, now.config.engine.kind) == ("abc", "torch") and now.check(run)
    with pytest.raises(UserError, match=r"tools\.mine\.version was '1' and is now '2'"):
        replace(now, tools=[replace(now.tools[0], version="2")]).check(run)


def test_a_setting_that_a_run_lacks_counts_as_its_earlier_value():
    @dataclass
    class Settings:
        added: int = 1
        improved: bool = field(default=True, metadata={"earlier": False})

    assert not list(changed_settings(Settings(), {}, {"added": 1, "improved": False}))
    found = list(changed_settings(Settings(), {}, {"added": 2, "improved": True}))
    assert found == ["added was 1 and is now 2", "improved was False and is now True"]


def test_an_index_rebuilt_to_the_same_size_is_refused_by_name():
    def build(text):
        shutil.rmtree("wiki", ignore_errors=True)
        Path("pages.jsonl").write_text(json.dumps({"title": "Ayr", "text": text}))
        api.index("pages.jsonl", "wiki")

    build("Ayr is a town by the sea.")
    begin(tools=["wikisearch"], index="wiki")
    (tool,) = resume(tools=["wikisearch"], index="wiki").tools
    taught = {"tools": [vars(tool) | {"configured": False}], "index": "wiki", "method_version": METHOD_VERSION}
    assert with_taught_tools(api.job(), taught).index == "wiki"
    build("Ayr is a town by the sky.")
    with pytest.raises(UserError, match=r"index.*it reads \S*wiki"):
        resume(tools=["wikisearch"], index="wiki")
    with pytest.raises(UserError, match="wiki is not the index"):
        with_taught_tools(api.job(), taught)
    assert with_taught_tools(api.job(index="wiki"), taught).index == "wiki"
