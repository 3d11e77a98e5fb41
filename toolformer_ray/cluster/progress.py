"""Tells how a run is going: a bar on a terminal or lines in a log, a file for `status`, and Ray's metrics."""

import logging
import os
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from tqdm import tqdm
from tqdm.contrib.logging import logging_redirect_tqdm

from toolformer_ray.run.heartbeat import REPORT_SECONDS, stopped, write_note
from toolformer_ray.run.ledger import Ledger
from toolformer_ray.util.storage import Location

log = logging.getLogger(__name__)


class Progress:
    def __init__(self, run: Location, ledger: Ledger, documents: int) -> None:
        self._run, self._ledger, self._documents = run, ledger, documents
        self._before = self._done = ledger.totals.documents
        self._bar: tqdm[Any] | None = None
        self._began: float | None = None  # when the first worker was ready
        self._reported_at = time.monotonic()
        self._workers = 0
        self._waiting: list[str] = []
        self._lost = {"workers": 0, "nodes": 0}
        self._gauges: dict[str, Any] = {}

    @contextmanager
    def shown(self) -> Iterator[None]:
        with ExitStack() as stack:
            if sys.stderr.isatty() and os.get_terminal_size(sys.stderr.fileno()).lines:  # or tqdm would show nothing
                stack.enter_context(logging_redirect_tqdm([logging.getLogger("toolformer_ray")]))
                bar = tqdm(total=self._documents, initial=self._done, unit="doc", dynamic_ncols=True, smoothing=0.05)
                self._bar = stack.enter_context(bar)
            self._save("running")
            try:
                yield
            except BaseException as error:
                self._save(**stopped(error))
                raise
            self.update(self._workers, 0, [], force=True)

    def count_loss(self, *, node: bool) -> None:
        self._lost["nodes" if node else "workers"] += 1

    def update(self, workers: int, in_flight: int, waiting: Sequence[str], *, force: bool = False) -> None:
        now = time.monotonic()
        if workers and self._began is None:
            self._began = now
        news = [each for each in waiting if each not in self._waiting]
        for each in news:
            log.warning("waiting for %s", each)
        self._workers, self._waiting = workers, list(waiting)
        self._done = self._ledger.totals.documents + in_flight
        if self._bar is not None:
            self._bar.set_postfix_str(self._details(), refresh=False)
            if not self._bar.update(self._done - self._bar.n):
                self._bar.refresh()
        if force or news or now - self._reported_at >= REPORT_SECONDS:
            self._reported_at = now
            self._save("running")
            self._export_metrics()
            if self._bar is None and not news:
                left = (
                    f", {tqdm.format_interval((self._documents - self._done) / rate)} left"
                    if (rate := self._rate())
                    else ""
                )
                log.info("%d/%d documents, %s%s", self._done, self._documents, self._details(), "" if force else left)

    def _rate(self) -> float:
        """Documents a second."""
        seconds = 0.0 if self._began is None else time.monotonic() - self._began
        return (self._done - self._before) / seconds if seconds > 0 else 0.0

    def _details(self) -> str:
        totals = self._ledger.totals
        if self._waiting and not self._workers:
            return f"waiting for {self._waiting[0]}"
        if self._began is None and not self._ledger.complete:
            return "loading the model"
        passed = sum(funnel.passed for funnel in totals.funnels.values())
        return f"{totals.shards}/{self._ledger.shards} shards, {passed} calls passed, {self._workers} working"

    def _save(self, state: str, error: str | None = None) -> None:
        note = {
            "state": state,
            "error": error,
            "shards": self._ledger.shards,
            "documents": self._documents,
            "documents_per_second": self._rate(),
            "workers": self._workers,
            "waiting_for": self._waiting,
            "lost": self._lost,
        }
        with suppress(OSError):  # a full disk is for the workers to report
            write_note(self._run, note)

    def _export_metrics(self) -> None:
        from ray.util.metrics import Gauge

        def export(name: str, value: float, tool: str | None = None) -> None:
            tags = {"run": str(self._run)} | ({"tool": tool} if tool else {})
            if name not in self._gauges:
                self._gauges[name] = Gauge(f"toolformer_{name}", name.replace("_", " "), tag_keys=tuple(tags))
            self._gauges[name].set(value, tags)

        totals = self._ledger.totals
        export("shards_done", totals.shards)
        export("shards_planned", self._ledger.shards)
        export("documents", totals.documents)
        export("documents_rejected", totals.rejected)
        export("documents_per_second", self._rate())
        export("model_tokens", totals.model_tokens)
        export("workers", self._workers)
        for kind, count in self._lost.items():
            export(f"lost_{kind}", count)
        for tool, funnel in totals.funnels.items():
            for step in ("candidates", "executed", "failed", "scored", "passed"):
                export(f"calls_{step}", getattr(funnel, step), tool)
