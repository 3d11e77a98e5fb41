"""Runs the method in this process."""

import asyncio

from tests.support.executor import LocalExecutor
from toolformer_ray import Document, Tool
from toolformer_ray.annotate.annotator import Annotator
from toolformer_ray.run.record import ShardStats


async def annotate_async(config, tools, encoder, engine, documents):
    stats = ShardStats()
    annotator = Annotator(config, tools, encoder, engine, LocalExecutor(tools))
    documents = [Document("d", each) if isinstance(each, str) else each for each in documents]
    calls = await asyncio.gather(*(annotator.annotate(document, stats) for document in documents))
    for funnel in stats.funnels.values():
        assert funnel.candidates == funnel.scored + funnel.dropped.total()
    return [call for each in calls for call in each], stats.funnels


def annotate(config, tools, engine, *documents):
    return asyncio.run(annotate_async(config, tools, engine.encoder, engine, documents))


def lookup_tool(answers, name="Lookup", **details):
    """A tool that answers from a dict, and raises the exceptions that it finds there."""

    def answer(call):
        if isinstance(found := answers.get(call["query"]), Exception):
            raise found
        return found

    return Tool(
        name=name,
        description="Looks a thing up.",
        parameters={"type": "object", "properties": {"query": {"type": "string"}}, "required": ["query"]},
        demonstrations=[f"The depot sent [{name}(depot)] apples."],
        open=lambda: lambda calls: [answer(call) for call in calls],
        **details,
    )
