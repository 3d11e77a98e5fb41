"""A job's tool hosts, with their time-outs, retries and caches, inside this process and with no Ray running."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import replace

from toolformer_ray.cluster.executor import PoolExecutor
from toolformer_ray.cluster.spec import JobSpec
from toolformer_ray.cluster.tool_host import ToolHost
from toolformer_ray.cluster.tool_pools import tool_specs
from toolformer_ray.config import Config
from toolformer_ray.toolbox.outcome import Executor
from toolformer_ray.toolspec import Tool


@asynccontextmanager
async def hosted_tools(config: Config, tools: Mapping[str, Tool]) -> AsyncIterator[Executor]:
    job = JobSpec(config)
    specs = [replace(spec, pool=replace(spec.pool, actors=1)) for spec in tool_specs(job, tools, gpu=False)]
    hosts = {spec.name: ToolHost(job, spec) for spec in specs}
    try:
        for error in await asyncio.gather(*(host.start() for host in hosts.values())):
            if error:
                raise error
        yield PoolExecutor(specs, {name: [host] for name, host in hosts.items()})
    finally:
        await asyncio.gather(*(host.close() for host in hosts.values()))
