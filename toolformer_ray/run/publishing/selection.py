"""The rules by which a kind of job judges its scored candidates.

Every choice depends on the calls and the document's id alone, never on the shard that held them.
"""

import hashlib
import heapq
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from toolformer_ray.config import Config, ToolConfig
from toolformer_ray.run.funnel import Drop
from toolformer_ray.run.publishing.chance import Chance, Estimate
from toolformer_ray.run.record import RunRecord
from toolformer_ray.text.records import ScoredCall

Rank = tuple[float, float, int]
Verdict = tuple[ScoredCall, Drop | None]  # None: the call is kept


def id_fraction(id: str, purpose: bytes) -> float:
    """A document's own number in [0, 1), the same in every run and independent between purposes."""
    digest = hashlib.blake2b(id.encode(), digest_size=6, person=purpose).digest()
    return int.from_bytes(digest) / (1 << 48)


def rank(id: str, call: ScoredCall) -> Rank:
    return call.gain, id_fraction(id, b"cap"), -call.offset


@dataclass(frozen=True)
class Rules:
    """Tools go by `Tool.name`."""

    thresholds: Mapping[str, float]
    caps: Mapping[str, int]
    max_document_calls: int
    max_chance_share: float = 1.0
    cutoffs: Mapping[str, Rank] = field(default_factory=dict)  # the last call that each full cap lets in
    chance: Mapping[str, Chance] = field(default_factory=dict)  # of the tools that were tried on decoys

    def estimate(self, tool: str, threshold: float | None = None) -> Estimate:
        if tool not in self.chance:
            return Estimate()
        return self.chance[tool].at(self.thresholds[tool] if threshold is None else threshold)

    @classmethod
    def of(cls, record: RunRecord, config: Config) -> Rules:
        thresholds, caps = {}, {}
        for tool in record.tools:
            chosen = config.tools.get(tool.key, ToolConfig())
            thresholds[tool.name] = tool.settings["threshold"] if chosen.threshold is None else chosen.threshold
            if chosen.cap is not None:
                caps[tool.name] = chosen.cap
        return cls(thresholds, caps, config.output.max_document_calls, config.output.max_chance_share)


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
