"""A job's tool hosts, with their time-outs, retries and caches, inside this process and with no Ray running."""

import asyncio
import logging
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace

from toolformer_ray.config import Config
from toolformer_ray.errors import RunError
from toolformer_ray.toolbox.hosting.executor import PoolExecutor, ToolTally
from toolformer_ray.toolbox.hosting.host import ToolHost
from toolformer_ray.toolbox.hosting.specs import JobSpec, ToolSpec, tool_specs
from toolformer_ray.toolbox.outcome import Executor
from toolformer_ray.toolbox.toolspec import Tool

log = logging.getLogger(__name__)


@asynccontextmanager
async def hosted_tools(config: Config, tools: Mapping[str, Tool], *, strict: bool) -> AsyncIterator[Executor]:
    """At the end, failed calls are logged. If `strict`, more of them than a tool's pool allows are an error."""
    job = JobSpec(config)
    specs = [replace(spec, pool=replace(spec.pool, actors=1)) for spec in tool_specs(job, tools, gpu=False)]
    hosts = {spec.name: ToolHost(job, spec) for spec in specs}
    try:
        for error in await asyncio.gather(*(host.start() for host in hosts.values())):
            if error:
                raise error
        executor = PoolExecutor(specs, {name: [host] for name, host in hosts.items()})
        yield executor
        _report_failures(executor.take_tally(), specs, strict)
    finally:
        await asyncio.gather(*(host.close() for host in hosts.values()))


def _report_failures(tally: ToolTally, specs: Sequence[ToolSpec], strict: bool) -> None:
    for spec in (spec for spec in specs if tally.failed[spec.name]):
        failed, calls = tally.failed[spec.name], tally.calls[spec.name]
        message = f"{spec.name} failed on {failed} of {calls} calls. Its last error: {tally.errors[spec.name]}"
        if strict and failed > spec.pool.max_failure_rate * calls:
            raise RunError(f"{message}. Fix the tool, or raise its pool.max_failure_rate in the job file")
        log.warning("%s", message)
