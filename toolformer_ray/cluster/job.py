"""`toolformer annotate` and `chains`: check, plan, run the missing shards, publish."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

from toolformer_ray.cluster.annotation import ShardWork
from toolformer_ray.cluster.progress import Progress
from toolformer_ray.cluster.session import job_session, workers_engine
from toolformer_ray.config import Config
from toolformer_ray.config.variables import with_location_variables
from toolformer_ray.corpus.plan import Plan, check_input, discard_staging, freeze_plan, restore_staging
from toolformer_ray.corpus.staging import PLAN
from toolformer_ray.engines.models import pin_model
from toolformer_ray.errors import RunError, UserError, quote
from toolformer_ray.run.fingerprint import RunFingerprint, allow_repair, as_recorded, check_method
from toolformer_ray.run.heartbeat import PROGRESS, noted, read_note
from toolformer_ray.run.kind import Kind
from toolformer_ray.run.ledger import Ledger, Spoiled
from toolformer_ray.run.manifest import MANIFEST
from toolformer_ray.run.publishing.publish import publish
from toolformer_ray.run.shards import RECORD, finished_shards, read_record
from toolformer_ray.toolbox.hosting.specs import JobSpec, with_shipped_code
from toolformer_ray.toolbox.loading import load_tools
from toolformer_ray.toolbox.toolspec import Tool
from toolformer_ray.util.folders import REFILTERED, check_job_folder, locked
from toolformer_ray.util.plugins import load_object
from toolformer_ray.util.storage import Location

log = logging.getLogger(__name__)


def annotate(config: Config, kind: Kind) -> dict[str, Any]:
    """Runs or resumes the job, and returns its manifest."""
    config = with_location_variables(config)
    if not config.out:
        raise UserError("the job has no run folder; give --out DIR")
    run = Location.of(config.out)
    with storage_errors():
        check_job_folder(run, "shards", (PROGRESS, RECORD), "run of `toolformer annotate`")
        if (run / REFILTERED).exists():
            raise UserError(
                f"{run} was written by `toolformer refilter`, which this would undo; give --out a new folder"
            )
        config = kind.prepare(config, read_record(run))
        inputs = check_input(config)
        tools = checked_tools(config, kind)
        config = resolved(as_recorded(config, read_record(run)))
        with locked(run):
            config = as_recorded(config, read_record(run))  # another driver may have begun the run meanwhile
            fingerprint = RunFingerprint.take(run, config, tools, with_shipped_code(config))
            try:
                return _complete(run, kind, fingerprint, tools, inputs)
            except Spoiled as error:  # the user is told to fix one tool, or else anything
                allow_repair(run, [f"tools.{error.key}"] if error.key else ["engine", *(f"tools.{k}" for k in tools)])
                raise


def _complete(
    run: Location, kind: Kind, fingerprint: RunFingerprint, tools: Mapping[str, Tool], inputs: list[Location]
) -> dict[str, Any]:
    config, resumed, recorded = fingerprint.config, None, read_record(run)
    if recorded and not (run / MANIFEST).exists() and len(finished_shards(run)) < recorded.shards:
        check_method(run, recorded.method_version)
    elif not recorded and (run / PLAN).exists() and (note := read_note(run)):
        check_method(run, note.get("method_version", 1))  # the plan holds the text as that release read it
    if plan := fingerprint.resumed_plan(run):
        ledger = _ledger(run, plan, config, tools)
        ledger.load()
        resumed = plan, ledger
        log.info("resuming: %d of %d shards are done", len(ledger.done), ledger.shards)
    if resumed is None or not ledger.complete:
        if recorded:
            check_method(run, recorded.method_version)
        config, ledger = _run_shards(run, kind, fingerprint, tools, inputs, resumed)
    with noted(run, read_note(run) | {"state": "publishing", "error": None}):
        try:
            ledger.check()
        except Spoiled:
            ledger.remove_condemned(())
            raise
        manifest = publish(run, config, kind)
    discard_staging(run)
    return manifest


def checked_tools(config: Config, kind: Kind) -> dict[str, Tool]:
    tools = load_tools(with_shipped_code(config))
    for warning in kind.warnings(config, tools.values()):
        log.warning("%s", warning)
    return tools


def resolved(config: Config) -> Config:
    """With the model pinned and the recipe's defaults spelled out. Fails at once on a wrong model or engine."""
    if ":" in config.engine.kind:
        load_object(with_shipped_code(config).engine.kind)
    elif config.engine.kind != "auto":
        workers_engine(config, gpu=False)
    method = replace(config.method, weights=config.weights, context_tokens=config.context_tokens)
    return replace(config, revision=pin_model(config), method=method)


@contextmanager
def storage_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise RunError(
            f"a read or write failed: {quote(error)}. Put that right, then run the same command again"
        ) from error


def _run_shards(
    run: Location,
    kind: Kind,
    fingerprint: RunFingerprint,
    tools: Mapping[str, Tool],
    inputs: list[Location],
    resumed: tuple[Plan, Ledger] | None,
) -> tuple[Config, Ledger]:
    with job_session(fingerprint.config, tools) as session:
        from toolformer_ray.cluster.driver import Driver

        config = session.config
        with noted(run, {"state": "planning"}):
            plan = resumed[0] if resumed else freeze_plan(config, run)
            restore_staging(config, run)
        ledger = resumed[1] if resumed else _ledger(run, plan, config, tools)
        fingerprint = replace(fingerprint, config=config)
        paths = [each.uri for each in (run / PROGRESS, *inputs[:1], *inputs[-1:])]
        job = JobSpec(config, paths=(*paths, *(path for tool in tools.values() for path in tool.paths)))
        method = partial(ShardWork, run, fingerprint, plan.column_types, kind)
        log.info("%d documents in %d shards; %s on %s", plan.documents, ledger.shards, config.model, config.engine.kind)
        progress = Progress(run, ledger, plan.documents)

        def freeze() -> None:
            """Only once the settings have loaded a model, so that a mistake in them can be put right."""
            fingerprint.freeze(run, len(plan.shards), plan.skipped_files)

        with progress.shown():
            Driver(job, method, plan.shards, session.pools, ledger, progress, session.gpu).run(on_first_worker=freeze)
            freeze()  # for a plan with no shards
    return config, ledger


def _ledger(run: Location, plan: Plan, config: Config, tools: Mapping[str, Tool]) -> Ledger:
    return Ledger(run, len(plan.shards), config, {key: tool.name for key, tool in tools.items()})
