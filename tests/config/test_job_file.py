import pytest

from toolformer_ray.config import Config
from toolformer_ray.config.job_file import config_from_json, config_to_json, load_config
from toolformer_ray.errors import UserError


@pytest.fixture
def job(tmp_path):
    file = tmp_path / "job.yaml"
    text = "input: a.jsonl\nengine: torch\ntools:\n  calculator: {threshold: 2}\n  calendar:\ncorpus: {limit: 5}\n"
    file.write_text(text, encoding="utf-8-sig")
    return file


def test_flags_go_on_top_of_the_file(job):
    config = load_config(job, {"limit": 9, "model": None, "tools": "calculator", "engine.dtype": "bfloat16"})
    assert (config.input, config.corpus.limit, config.model) == (("a.jsonl",), 9, Config().model)
    assert (config.engine.kind, config.engine.dtype) == ("torch", "bfloat16")
    assert {key: tool.threshold for key, tool in config.tools.items()} == {"calculator": 2}


def test_setting_one_tool_keeps_the_default_tools():
    assert list(load_config(None, {"tools.calendar.threshold": 3}).tools) == ["calculator", "calendar"]


def test_a_config_survives_json(job):
    config = load_config(job)
    assert config_from_json(config_to_json(config)) == config


@pytest.mark.parametrize(
    ("key", "known"),
    [
        ("modle", "model"),
        ("worker", "cluster.workers"),
        ("method.window_token", "method.window_tokens"),
        ("tools.calculator.treshold", "tools.calculator.threshold"),
    ],
)
def test_an_unknown_key_names_the_nearest(key, known):
    with pytest.raises(UserError, match=f"unknown setting {key}; the nearest known one is {known}$"):
        load_config(None, {key: 1})


def test_a_wrong_value_is_named():
    with pytest.raises(UserError, match=r"corpus\.limit is 0"):
        load_config(None, {"limit": 0})


@pytest.mark.parametrize("text", ["- a list", "tools: 1", "model: [", "tools:\n  - calculator: {threshold: 1}"])
def test_a_malformed_job_file_is_a_users_error(tmp_path, text):
    (tmp_path / "job.yaml").write_text(text)
    with pytest.raises(UserError):
        load_config(tmp_path / "job.yaml")


def test_each_recipe_has_its_own_defaults():
    assert (Config().weights, Config().context_tokens) == ("words", 64)
    assert (Config(recipe="paper").weights, Config(recipe="paper").context_tokens) == ("tokens", 0)


def test_a_wrong_value_is_not_repeated_if_it_is_a_secret():
    with pytest.raises(UserError, match="API_KEY") as caught:
        load_config(None, {"tools": {"stock": {"mcp": {"tool": "a", "env": {"API_KEY": "sesame"}}}}})
    assert "sesame" not in str(caught.value)


def test_a_repeated_key_is_refused_and_a_merged_one_is_not(tmp_path):
    (file := tmp_path / "job.yaml").write_text("tools: [calculator]\nseed: 1\ntools: [calendar]\n")
    with pytest.raises(UserError, match="line 3 repeats the key tools"):
        load_config(file)
    file.write_text("tools:\n  calculator: &both {cap: 1, target: 2}\n  calendar: {<<: *both, cap: 3}\n")
    assert [(tool.cap, tool.target) for tool in load_config(file).tools.values()] == [(1, 2), (3, 2)]


@pytest.mark.parametrize(("value", "on"), [("", True), ("{}", True), ("null", False)])
def test_a_bare_section_turns_its_feature_on(tmp_path, value, on):
    (tmp_path / "job.yaml").write_text(f"chains: {value}\nfinetune:\n  lora: {value}\n")
    config = load_config(tmp_path / "job.yaml")
    assert (bool(config.chains), bool(config.finetune.lora)) == (on, on)


def test_null_under_a_dotted_key_restores_the_default(tmp_path):
    (tmp_path / "job.yaml").write_text("corpus: {limit: 5}")
    assert load_config(tmp_path / "job.yaml", {"limit": None}).corpus.limit == 5
    assert load_config(tmp_path / "job.yaml", {"corpus.limit": None}).corpus.limit is None
    assert load_config(None, dict.fromkeys(("chains.samples", "finetune.lora.rank", "tools.qa.cap"))) == Config()


@pytest.mark.parametrize(
    ("settings", "tools"),
    [({"tools.calculator.threshold": 2}, ["calculator"]), ({"index": "wiki"}, ["search", "lookup"])],
)
def test_chains_have_their_own_default_tools_in_every_command(settings, tools):
    assert list(load_config(None, settings | {"chains": {}}).tools) == tools
