"""The libraries that a training team opens the output with."""

import math

import datasets
import duckdb
import pandas as pd
import pytest

from tests.support.runs import rows_of
from toolformer_ray.dataset.export import OPTIONS, export
from toolformer_ray.dataset.refilter import refilter
from toolformer_ray.dataset.report import report

# Like the templates of current models, it asks whether a turn has `tool_calls` at all.
CHAT_TEMPLATE = """\
{%- for tool in tools or [] %}<tool>{{ tool.function | tojson }}</tool>{% endfor %}
{%- for turn in messages %}<{{ turn.role }}>{{ turn.content }}
{%- if "tool_calls" in turn %}{% for call in turn.tool_calls %}
{{- call.function.name }}{{ call.function.arguments | tojson }}{% endfor %}{% endif %}</{{ turn.role }}>
{%- endfor %}"""


@pytest.fixture
def load(tmp_path):
    return lambda folder: datasets.load_dataset(str(folder), cache_dir=str(tmp_path / "cache"))


@pytest.fixture
def tokenizer(tokenizer_folder):
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(tokenizer_folder, chat_template=CHAT_TEMPLATE)


def by_id(rows):
    return sorted(rows, key=lambda row: row["id"])


def test_datasets_gives_c_star_and_nothing_else(run, load):
    report(run)
    loaded = load(run)
    assert {split: by_id(loaded[split]) for split in loaded} == {s: rows_of(run, s) for s in ("train", "validation")}


def test_datasets_does_not_serve_a_replaced_folder_from_its_cache(run, tmp_path, load):
    out = tmp_path / "out"
    for threshold in (1, 2):
        refilter(run, out, threshold=threshold)
        assert by_id(load(out)["train"]) == rows_of(out, "train")
        counts = export(out, tmp_path / "exported", format="messages")
        assert load(tmp_path / "exported").num_rows == counts


def test_pandas_and_duckdb_read_the_data_folder(run):
    rows = rows_of(run)
    assert sorted(pd.read_parquet(run / "data")["text"]) == sorted(row["text"] for row in rows)
    query = "select count(*), min(c.gain) from (select unnest(calls) c from read_parquet(?))"
    gains = [call["gain"] for row in rows for call in row["calls"]]
    assert duckdb.execute(query, [f"{run}/data/*.parquet"]).fetchone() == (len(gains), min(gains))


@pytest.mark.ray
def test_ray_data_reads_the_data_folder(run):
    from toolformer_ray.cluster.local import ray_session

    with ray_session(None):
        import ray.data

        read = by_id(ray.data.read_parquet(str(run / "data")).take_all())
    assert [(row["text"], list(row["calls"])) for row in read] == [(row["text"], row["calls"]) for row in rows_of(run)]


@pytest.mark.parametrize("format", OPTIONS)
def test_datasets_opens_each_export(run, tmp_path, load, format):
    counts = export(run, tmp_path / "out", format=format)
    assert load(tmp_path / "out").num_rows == counts


def test_messages_render_through_a_chat_template_with_tools(run, tmp_path, load, tokenizer):
    export(run, tmp_path / "out", format="messages")
    rows = load(tmp_path / "out")["train"]
    text = "".join(tokenizer.apply_chat_template(row["messages"], tools=row["tools"], tokenize=False) for row in rows)
    assert '<tool>{"name": "Calculator", "description": "Does sums."' in text
    assert 'makeCalculator{"expression": "2 + 3"}</assistant><tool>5</tool><assistant> 5 on' in text
    assert "onCalendar{}</assistant><tool>Monday</tool>" in text


@pytest.mark.parametrize("format", [None, "messages", "tokens"])
def test_trl_trains_a_step(run, tmp_path, load, tokenizer, tokenizer_folder, format):
    from transformers import AutoConfig, AutoModelForCausalLM
    from trl import SFTConfig, SFTTrainer

    if format:
        export(run, tmp_path / "out", format=format, mask_results=True if format == "tokens" else None)
    data = load(tmp_path / "out" if format else run)["train"]
    model = AutoModelForCausalLM.from_config(AutoConfig.from_pretrained(tokenizer_folder))
    quiet = {"report_to": "none", "save_strategy": "no", "use_cpu": True, "bf16": False, "disable_tqdm": True}
    settings = SFTConfig(str(tmp_path / "model"), max_steps=1, per_device_train_batch_size=2, **quiet)
    trainer = SFTTrainer(model, settings, train_dataset=data, processing_class=tokenizer)
    first = trainer.train_dataset[0]
    assert "Cal" in tokenizer.decode(first["input_ids"])
    if format == "tokens":
        assert trainer.data_collator([first])["labels"][0].tolist() == data[0]["labels"]
    assert trainer.train().training_loss == pytest.approx(math.log(model.config.vocab_size), rel=0.1)
