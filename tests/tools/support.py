import json

from toolformer_ray import Document, Site, Window, api
from toolformer_ray.toolbox.outcome import Request
from toolformer_ray.toolbox.running import OpenTool


def proposed(tool, text):
    """Each proposal's site and input."""
    window = Window(Document("d", text), 0, len(text), 0)
    return [(Site(window, proposal.offset), proposal.input) for proposal in tool.propose(window)]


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
