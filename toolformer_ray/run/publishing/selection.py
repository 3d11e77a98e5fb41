"""Which scored candidates go into C*: thresholds, then one call an offset, then caps.

Every choice depends on the calls and the document's id alone, never on the shard that held them.
"""

import hashlib
import heapq
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from toolformer_ray.chains.pruning import judge_steps
from toolformer_ray.config import Config, ToolConfig
from toolformer_ray.errors import UserError
from toolformer_ray.run.funnel import Drop
from toolformer_ray.run.record import RunRecord
from toolformer_ray.text.records import ScoredCall, ScoredStep

Rank = tuple[float, float, int]
Verdict = tuple[ScoredCall, Drop | None]  # None: the call is kept

# The verdicts that other thresholds may change. The report holds any other verdict fixed.
BY_THRESHOLDS = {None, Drop.BELOW_THRESHOLD, Drop.SAME_OFFSET, Drop.DOCUMENT_CAP, Drop.TOOL_CAP}


def id_fraction(id: str, purpose: bytes) -> float:
    """A document's own number in [0, 1), the same in every run and independent between purposes."""
    digest = hashlib.blake2b(id.encode(), digest_size=6, person=purpose).digest()
    return int.from_bytes(digest) / (1 << 48)


def rank(id: str, call: ScoredCall) -> Rank:
    return call.gain, id_fraction(id, b"cap"), -call.offset


def _best_first(call: ScoredCall) -> tuple[float, int, str, str, str]:
    return -call.gain, call.offset, call.tool, call.input, call.result


def check_rules(config: Config) -> None:
    """A trace stands or falls as a whole, so the rules that take single calls or documents do not apply to chains."""
    limits = (
        f"tools.{key}.{name}" for key, tool in config.tools.items() for name in ("cap", "target") if vars(tool)[name]
    )
    if config.chains and (wrong := [*limits, *["output.keep_no_call"] * config.output.keep_no_call]):
        raise UserError(f"{wrong[0]} does not apply to chains; leave it out, and size the run with --limit")


@dataclass(frozen=True)
class Rules:
    """Tools go by `Tool.name`."""

    thresholds: Mapping[str, float]
    caps: Mapping[str, int]
    max_document_calls: int
    cutoffs: Mapping[str, Rank] = field(default_factory=dict)  # the last call that each full cap lets in

    @classmethod
    def of(cls, record: RunRecord, config: Config) -> Rules:
        thresholds, caps = {}, {}
        for tool in record.tools:
            chosen = config.tools.get(tool.key, ToolConfig())
            thresholds[tool.name] = tool.settings["threshold"] if chosen.threshold is None else chosen.threshold
            if chosen.cap is not None:
                caps[tool.name] = chosen.cap
        return cls(thresholds, caps, config.output.max_document_calls)

    def judge(self, id: str, candidates: Sequence[ScoredCall], tools: Collection[str]) -> list[Verdict]:
        """A verdict on each of one document's candidates that belong to `tools`, best first; a trace's in order."""
        if steps := [each for each in candidates if isinstance(each, ScoredStep)]:
            return judge_steps(steps, self.thresholds, self.max_document_calls)
        verdicts: list[Verdict] = []
        taken: set[int] = set()
        for call in sorted((call for call in candidates if call.tool in tools), key=_best_first):
            drop = None
            if not call.gain >= self.thresholds[call.tool]:
                drop = Drop.BELOW_THRESHOLD
            elif call.offset in taken:
                drop = Drop.SAME_OFFSET
            else:
                taken.add(call.offset)
                if len(taken) > self.max_document_calls:
                    drop = Drop.DOCUMENT_CAP
                elif call.tool in self.cutoffs and rank(id, call) < self.cutoffs[call.tool]:
                    drop = Drop.TOOL_CAP
            verdicts.append((call, drop))
        return verdicts

    def with_cutoffs(self, judged: Iterable[tuple[str, Sequence[Verdict]]]) -> Rules:
        """A cap keeps a tool's highest gains. `judged` is every document's id and verdicts under these rules."""
        best: dict[str, list[Rank]] = {name: [] for name in self.caps}
        for id, verdicts in judged:
            for call, drop in verdicts:
                if drop is None and (heap := best.get(call.tool)) is not None:
                    push = heapq.heappush if len(heap) < self.caps[call.tool] else heapq.heappushpop
                    push(heap, rank(id, call))
        return replace(self, cutoffs={name: heap[0] for name, heap in best.items() if len(heap) == self.caps[name]})


def kept_calls(verdicts: Iterable[Verdict]) -> list[ScoredCall]:
    """In the order of the text."""
    return sorted((call for call, drop in verdicts if drop is None), key=lambda call: call.offset)


class Sample[T]:
    """A uniform sample of calls, of bounded size, that does not depend on the order in which they come."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._heap: list[tuple[float, int, T]] = []
        self._offered = 0

    def wants(self, id: str, offset: int) -> bool:
        """Whether to make the item at all."""
        return len(self._heap) < self._size or self._key(id, offset) >= self._heap[0][0]

    @staticmethod
    def _key(id: str, offset: int) -> float:
        return id_fraction(f"{offset} {id}", b"sample")

    def offer(self, id: str, offset: int, item: T) -> None:
        self._offered += 1
        push = heapq.heappush if len(self._heap) < self._size else heapq.heappushpop
        push(self._heap, (self._key(id, offset), self._offered, item))

    def items(self) -> list[T]:
        return [item for _, _, item in sorted(self._heap)]
