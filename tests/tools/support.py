import asyncio
import json

from tests.support.executor import LocalExecutor
from toolformer_ray import Document, Site, Window, api
from toolformer_ray.annotate.propose.proposers import default_proposers
from toolformer_ray.annotate.scan import Scanner
from toolformer_ray.config import Config
from toolformer_ray.run.record import ShardStats
from toolformer_ray.text.tokens import Encoder
from toolformer_ray.toolbox.outcome import Request
from toolformer_ray.toolbox.running import OpenTool


def proposed(tool, text):
    """Each proposal's site and input."""
    window = Window(Document("d", text), 0, len(text), 0)
    return [(Site(window, proposal.offset), proposal.input) for proposal in tool.propose(window)]


def scanned(tool, tokenizer_folder, text):
    """The input of each call that passes the guards that read text, with the text that follows it, and the funnel."""
    encoder = Encoder.load(tokenizer_folder)
    stats, executor = ShardStats(), LocalExecutor([tool])
    live = asyncio.run(Scanner(Config(), [tool], encoder, executor, default_proposers).scan(Document("d", text), stats))
    executor.close()
    found = [(each.input, text[each.offset :]) for _, leads in live for each in leads[tool.name].candidates]
    return found, stats.funnels[tool.name]


def results(tool, *inputs):
    with OpenTool(tool) as opened:
        opened.check()
        outcomes = opened.run([Request(each) for each in inputs])
    assert [outcome.error for outcome in outcomes if outcome.error] == []
    return [outcome.result for outcome in outcomes]


def build_index(folder, pages, name="index"):
    """From pairs of a title and a text."""
    file = folder / f"{name}.jsonl"
    file.write_text("\n".join(json.dumps({"title": title, "text": text}) for title, text in pages))
    assert api.index(file, folder / name) == len(pages)
    return str(folder / name)
