"""`toolformer submit`: hands a job to a cluster through Ray's Jobs API, and follows its log."""

import logging
import os
import shlex
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml

from toolformer_ray.cluster.shipping import import_sources, stage
from toolformer_ray.config import Config
from toolformer_ray.config.job_file import config_to_json
from toolformer_ray.config.variables import filled_location
from toolformer_ray.errors import RunError, SetupError, UserError, quote
from toolformer_ray.util.concurrency import run_to_end

log = logging.getLogger(__name__)

_JOB_FILE = "toolformer-job.yaml"


def submit(config: Config, *, follow: bool = True) -> str:
    """Returns the job's id. A `${NAME}` goes along as it is written, and no variable of this environment does."""
    address = config.cluster.address or os.environ.get("RAY_API_SERVER_ADDRESS") or os.environ.get("RAY_ADDRESS") or ""
    address = filled_location(address, "address")
    if not address.startswith(("http://", "https://")):
        raise UserError("submit needs the URL of the cluster's Jobs API; give --address http://HEAD:8265")
    if not config.input or not config.out:
        raise UserError("the job needs `input` and `out`; set them in the job file")
    import_sources(config)
    from ray.job_submission import JobSubmissionClient

    with tempfile.TemporaryDirectory() as folder:
        stage(config, Path(folder))
        # As a file of the package, the settings stay out of the job's metadata too.
        settings = config_to_json(replace(config, cluster=replace(config.cluster, address="auto")))
        Path(folder, _JOB_FILE).write_text(yaml.safe_dump(settings, sort_keys=False))
        for name in ("dashboard_sdk", "job.sdk"):
            logging.getLogger(f"ray.dashboard.modules.{name}").setLevel(logging.WARNING)
        try:
            client = JobSubmissionClient(address)
            job = client.submit_job(entrypoint=_entrypoint(), runtime_env={"working_dir": folder})
        except Exception as error:
            raise SetupError(
                f"cannot submit to {address}: {quote(error)} "
                "Check the address, and that RAY_AUTH_TOKEN holds the cluster's token"
            ) from None
    log.info("submitted as %s. It runs on without this terminal; `ray job stop %s` ends it", job, job)
    if follow:
        _follow(client, job)
    return job


def _entrypoint() -> str:
    command = f"-m toolformer_ray annotate --config {_JOB_FILE} --directory {shlex.quote(os.getcwd())}"
    if sys.prefix == sys.base_prefix:
        return f"python {command}"
    # A head that shares this virtual environment may have been started without activating it.
    return f'"$(command -v {shlex.quote(sys.executable)} || echo python)" {command}'


def _follow(client: Any, job: str) -> None:
    async def copy_log() -> None:
        async for text in client.tail_job_logs(job):
            sys.stderr.write(text)

    try:
        run_to_end(copy_log())
        while not (info := client.get_job_info(job)).status.is_terminal():
            time.sleep(1)
    except Exception as error:
        raise SetupError(
            f"lost the log ({quote(error)}), and the job runs on; see `ray job logs --follow {job}`"
        ) from None
    if info.status != "SUCCEEDED":
        reason = (info.message or "").partition(", last available logs")[0].partition("\n")[0]
        raise RunError(f"the job {job} ended as {info.status} ({reason}); submitting it again resumes it")
