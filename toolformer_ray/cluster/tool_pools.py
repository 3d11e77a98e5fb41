"""The tool actors. The driver starts them, checks them and replaces any that stops answering; workers call them."""

import asyncio
import logging
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import ray
from ray.exceptions import ActorDiedError, RayError, RayTaskError

from toolformer_ray.errors import SetupError
from toolformer_ray.toolbox.hosting.health import ToolDown
from toolformer_ray.toolbox.hosting.host import ToolHost, failure
from toolformer_ray.toolbox.hosting.specs import JobSpec, ToolSpec
from toolformer_ray.toolbox.outcome import Outcome, Request

log = logging.getLogger(__name__)

_PING_SECONDS = 5.0


def describe(resources: Mapping[str, float]) -> str:
    return ", ".join(f"{amount:g} {name}" for name, amount in resources.items() if amount) or "a node"


@dataclass(frozen=True)
class RemoteHost:
    """A worker's way to a tool's actor."""

    actor: Any
    read_only: bool

    async def execute(self, requests: Sequence[Request]) -> list[Outcome] | ToolDown:
        while True:
            try:
                return await self.actor.execute.remote(requests)
            except RayError as error:
                # Ray restarts a lost actor. That is no failure of the tool, unless its calls may have had their effect.
                recovered = await self._recovered()
                if isinstance(error, RayTaskError) or not self.read_only:
                    return [failure(f"its actor failed ({type(error).__name__})")] * len(requests)
                if not recovered:
                    return [failure("its actor is gone")] * len(requests)

    async def _recovered(self) -> bool:
        while True:
            await asyncio.sleep(0.5)
            try:
                await self.actor.ping.remote()
            except ActorDiedError:
                return False
            except RayError:
                continue
            return True


@dataclass
class _Member:
    tool: ToolSpec
    actor: Any
    needs: dict[str, float]
    check: Any  # the pending `start`; None once it has passed
    ping: Any = None
    pinged_at: float = 0.0
    answered_at: float = 0.0


class ToolPools:
    def __init__(self, job: JobSpec, tools: Sequence[ToolSpec]) -> None:
        self.tools = tools
        self._stall_timeout = job.config.cluster.stall_timeout
        self._members: list[_Member] = []
        host: Any = ray.remote(ToolHost)
        for tool in (tool for tool in tools if not tool.shares_gpu):
            pool = tool.pool
            options = host.options(
                num_cpus=pool.num_cpus, num_gpus=tool.num_gpus, resources=pool.resources, max_restarts=-1
            )
            for _ in range(pool.actors):
                actor = options.remote(job, tool)
                needs = {"CPU": pool.num_cpus, "GPU": tool.num_gpus, **pool.resources}
                self._members.append(_Member(tool, actor, needs, actor.start.remote(), answered_at=time.monotonic()))

    @property
    def hosts(self) -> dict[str, list[RemoteHost]]:
        return {
            tool.name: [RemoteHost(each.actor, tool.read_only) for each in self._members if each.tool is tool]
            for tool in self.tools
        }

    @property
    def needs(self) -> list[dict[str, float]]:
        return [member.needs for member in self._members]

    @property
    def gpus(self) -> float:
        """Whole devices, which workers must leave free."""
        return sum(member.tool.num_gpus for member in self._members)

    def checked(self, timeout: float) -> bool:
        """Whether every actor has passed its known-answer call. Raises what the first to fail has said."""
        if pending := {member.check: member for member in self._members if member.check}:
            for reference in ray.wait(list(pending), timeout=timeout)[0]:
                member = pending[reference]
                try:
                    error, member.check = ray.get(reference), None
                except ray.exceptions.RayActorError:  # Ray restarts it
                    time.sleep(timeout)
                    error, member.check = None, member.actor.start.remote()
                except RayError as cause:
                    error = SetupError(f"{member.tool.name}'s actor could not start: {cause}")
                if error:
                    raise error
        return not any(member.check for member in self._members)

    def watch(self) -> list[str]:
        """Says which actors are missing. An actor answers a ping even while its tool hangs."""
        now, missing = time.monotonic(), dict[str, None]()
        for member in self._members:
            if member.ping and ray.wait([member.ping], timeout=0)[0]:
                try:
                    ray.get(member.ping)
                    member.answered_at = now
                except RayError:
                    pass
                member.ping = None
            if member.ping is None and now - member.pinged_at > _PING_SECONDS:
                member.ping, member.pinged_at = member.actor.ping.remote(), now
            if now - member.answered_at > 3 * _PING_SECONDS:
                missing[f"{describe(member.needs)} for an actor of {member.tool.name}"] = None
            if not member.check and now - member.answered_at > self._stall_timeout + 2 * _PING_SECONDS:
                log.warning("an actor of %s does not answer; replacing it", member.tool.name)
                ray.kill(member.actor, no_restart=False)
                member.answered_at = now
        return list(missing)

    def close(self, *, gently: bool) -> None:
        if gently and (closing := [member.actor.close.remote() for member in self._members]):
            ray.wait(closing, num_returns=len(closing), timeout=3)
        for member in self._members:
            ray.kill(member.actor)
