"""`toolformer estimate`: annotates a random sample on one worker, and scales its counts to the corpus by characters."""

import math
import random
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from scipy.special import stdtrit

from toolformer_ray.cluster.annotation import Working
from toolformer_ray.cluster.job import checked_tools, resolved, storage_errors
from toolformer_ray.cluster.local import is_local
from toolformer_ray.cluster.progress import Progress
from toolformer_ray.cluster.session import job_session
from toolformer_ray.config import Config
from toolformer_ray.config.variables import with_location_variables
from toolformer_ray.corpus.plan import Plan, check_input, freeze_plan, read_shard
from toolformer_ray.errors import UserError
from toolformer_ray.run.kind import Kind
from toolformer_ray.run.ledger import Ledger
from toolformer_ray.run.record import ShardStats
from toolformer_ray.text.records import Document, Rejection
from toolformer_ray.toolbox.hosting.specs import JobSpec
from toolformer_ray.util.storage import Location

_GROUPS = 40  # the sample is dealt into so many, and their spread gives the intervals
_IN_FLIGHT = 20  # groups, so that the engine's batches are about as full as in a run
_SHARDS_READ = 500


@dataclass(frozen=True)
class _Group:
    number: int
    documents: list[Document]


class _Sampling(Working):
    """The documents come with the task and nothing is written, so the nodes need no storage."""

    def read(self, shard: Any) -> tuple[list[Document], list[Rejection]]:
        return shard.documents, []

    def locate(self, shard: Any, document: Document) -> tuple[str, int]:
        return document.id, 0

    def write(self, shard: Any, results: object, stats: ShardStats) -> None:
        pass


class _Observations(Ledger):
    groups: list[ShardStats]

    def add(self, number: int, stats: ShardStats) -> None:
        super().add(number, stats)
        self.groups.append(stats)


def estimate(config: Config, kind: Kind, sample: float | None = None) -> dict[str, Any]:
    """`sample` is a number of documents or, under 1, their share. Each figure comes with its 95% interval."""
    if sample is not None and not 0 < sample < math.inf:
        raise UserError(f"--sample is {sample:g}; give a number of documents, or a share such as 0.1")
    with storage_errors(), tempfile.TemporaryDirectory() as folder:
        config = kind.prepare(with_location_variables(config), None)
        check_input(config)
        tools = checked_tools(config, kind)
        names = {key: tool.name for key, tool in tools.items()}
        scratch, trial = Location.of(folder), _for_sample(resolved(config))
        with job_session(trial, tools) as session:
            from toolformer_ray.cluster.driver import Driver

            plan = freeze_plan(config, scratch)
            documents = _draw(plan, scratch, config, _sample_size(sample, plan.documents))
            groups = [_Group(number, documents[number::_GROUPS]) for number in range(min(_GROUPS, len(documents)))]
            seen = _Observations(scratch, len(groups), trial, names)
            seen.groups = []
            progress = Progress(scratch, seen, len(documents))
            method = partial(_Sampling, kind)
            with progress.shown():
                Driver(JobSpec(session.config), method, groups, session.pools, seen, progress, session.gpu).run()
        seen.check()
    gpus = config.engine.tensor_parallel_size if session.gpu else 0
    return _scale([group for group in seen.groups if group.characters], plan, config, names, gpus)


def interval(values: Sequence[float], sizes: Sequence[int], total: int, *, counts: bool) -> dict[str, float]:
    """The ratio estimate of the sum of `values` over a corpus of this `total` size.

    The bounds are those of a Poisson count with the spread that was observed, so they stay positive; for `counts`
    that spread is at least Poisson's own, so a sample with no kept call still has an upper bound above zero.
    """
    seen, size, groups = sum(values), sum(sizes), len(values)
    residuals = sum((value - seen * each / size) ** 2 for value, each in zip(values, sizes, strict=True))
    dispersion = residuals * groups / (groups - 1) / seen if seen and groups > 1 else 0.0
    dispersion = max(dispersion, float(counts)) * (1 - size / total)
    student = float(stdtrit(max(1, groups - 1), 0.975))
    shift = student**2 * dispersion / 2
    margin = math.sqrt(2 * shift * seen + shift**2)
    scale = total / size
    low = max(seen, scale * (seen + shift - margin))
    return {"expected": scale * seen, "low": low, "high": scale * (seen + shift + margin)}


def _for_sample(config: Config) -> Config:
    tools = {key: replace(tool, target=None) for key, tool in config.tools.items()}
    cluster = replace(config.cluster, workers=1, shards_in_flight=_IN_FLIGHT)
    if is_local(config):  # a job file that is sized for a cluster, tried on one machine
        alone: dict[str, Any] = {"actors": 1, "num_cpus": 0, "resources": {}}
        tools = {key: replace(tool, pool=replace(tool.pool, **alone)) for key, tool in tools.items()}
        cluster = replace(cluster, resources={})
    return replace(config, tools=tools, cluster=cluster)


def _sample_size(sample: float | None, documents: int) -> int:
    if sample is None:
        return min(max(documents // 10, 100), 2000)
    return max(2, round(sample * documents if sample < 1 else sample))


def _draw(plan: Plan, run: Location, config: Config, count: int) -> list[Document]:
    """Every document is as likely as any other. The plan's order is random, so any prefix of it will do."""
    shards = plan.shards[: max(_SHARDS_READ, 2 * count * len(plan.shards) // max(1, plan.documents))]
    rng, available, drawn, first = random.Random(config.seed), sum(shard.documents for shard in shards), [], 0
    if not available:
        raise UserError("the input holds no document to sample; check its path and --text-column")
    chosen = set(rng.sample(range(available), min(count, available)))
    for shard in shards:
        if positions := [at for at in range(shard.documents) if first + at in chosen]:
            documents, _ = read_shard(run, shard, config.corpus)
            drawn += [documents[at] for at in positions]
        first += shard.documents
    rng.shuffle(drawn)
    return drawn


def _scale(groups: list[ShardStats], plan: Plan, config: Config, names: dict[str, str], gpus: int) -> dict[str, Any]:
    sizes = [group.characters for group in groups]

    def total(values: Sequence[float], share: float = 1.0, *, counts: bool = True) -> dict[str, float]:
        return {key: share * value for key, value in interval(values, sizes, plan.characters, counts=counts).items()}

    tools: dict[str, dict[str, Any]] = {}
    for key, name in names.items():
        funnels, settings = [group.funnels[name] for group in groups], config.tools[key]
        kept = total([funnel.passed for funnel in funnels])
        share = min(1.0, settings.target / kept["expected"]) if settings.target and kept["expected"] else 1.0
        most = min(settings.target or math.inf, settings.cap or math.inf)
        tools[name] = {
            "tool_calls": total([funnel.executed for funnel in funnels], share),
            "kept": {bound: min(value, most) for bound, value in kept.items()},
            "kept_in_sample": sum(funnel.passed for funnel in funnels),
            "corpus_share": share,  # that the tool needs to reach its target
        }
    share = max(tool["corpus_share"] for tool in tools.values())
    hours = [group.seconds / 3600 for group in groups]
    return {
        "corpus": {"documents": plan.documents, "characters": plan.characters},
        "sample": {"documents": sum(group.documents for group in groups), "characters": sum(sizes)},
        "worker_hours": total(hours, share, counts=False),
        "gpu_hours": total(hours, share * gpus, counts=False) if gpus else None,
        "model_tokens": total([group.model_tokens for group in groups], share),
        "tools": tools,
    }
