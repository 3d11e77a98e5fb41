"""Why a record is rejected, and how many rejections a run bears."""

from collections import Counter
from dataclasses import dataclass, field

from toolformer_ray.config import CorpusConfig
from toolformer_ray.errors import UserError
from toolformer_ray.text.records import Rejection

MAX_CHARACTERS = 5_000_000

NOT_JSON = "not JSON"
CUT_SHORT = "not JSON: the file ends inside this line, so it may be truncated"
NOT_OBJECT = "not a JSON object"
NOT_UNICODE = "not valid Unicode in UTF-8"
NOT_TEXT = "full of NUL characters"
RAGGED = "not as many cells as the header"
HEADER = "repeats the header"
NO_TEXT = "missing text"
EMPTY_TEXT = "empty text"
NOT_STRING = "text is not a string"
CHAT = "a chat, not a text"
TOO_LONG = "over 5 million characters"
BAD_DATE = "unreadable date"

CALLS_REMEDY = 'write a list such as [{"offset": 12, "input": "2 + 3", "tool": "calculator"}]'
CHAT_REMEDY = (
    "write each chat, or each reply, as one string in a column `text`; "
    "for questions with answers, write the columns `question` and `answer` and use `toolformer chains`"
)
_REMEDIES = {
    NOT_JSON: "JSON Lines has one whole object a line",
    NOT_UNICODE: "save the file as UTF-8",
    NOT_TEXT: "save the file as UTF-8 text",
    NOT_STRING: "give each record one string, or name another column with --text-column",
    CHAT: CHAT_REMEDY,
    RAGGED: "put quotes around cells that hold the separator",
    TOO_LONG: "split long documents; for a text file, set corpus.text_unit=paragraph",
    BAD_DATE: "give its spelling in corpus.date_format, such as %d/%m/%Y",
}
_DEFAULT_SHARE = 0.05
_FEW = 10


@dataclass
class RejectionTally:
    """How often each reason came up, and where it first did."""

    counts: Counter[str] = field(default_factory=Counter)
    first: dict[str, Rejection] = field(default_factory=dict)

    def add(self, rejection: Rejection) -> None:
        self.counts[rejection.reason] += 1
        self.first.setdefault(rejection.reason, rejection)

    def describe(self) -> str:
        return "; ".join(
            f"{self.counts[reason]:,} {reason}, first at {each.file} line {each.line}"
            + (f" ({_REMEDIES[reason]})" if reason in _REMEDIES else "")
            for reason, each in self.first.items()
        )


def check_rejected(
    rejected: int, read: int, corpus: CorpusConfig, causes: str, setting: str = "corpus.max_rejected_share"
) -> None:
    """Stops a run that rejects too much. By default a few bad lines never stop a small file."""
    if rejected == read:
        raise UserError(f"the input holds no document to annotate: {causes or 'it is empty'}")
    share = _DEFAULT_SHARE if corpus.max_rejected_share is None else corpus.max_rejected_share
    if rejected / read > share and (rejected > _FEW or corpus.max_rejected_share is not None):
        raise UserError(
            f"{rejected:,} of {read:,} records ({rejected / read:.1%}) were rejected, over the limit of "
            f"{100 * share:g}%: {causes}. Mend the input, or raise {setting}"
        )


@dataclass(frozen=True)
class SkippedFiles:
    """The files and folders of the input that were passed over for one reason."""

    reason: str
    count: int
    names: list[str]  # the first few

    def __str__(self) -> str:
        more = f" and {self.count - len(self.names):,} more" if self.count > len(self.names) else ""
        return f"{', '.join(self.names)}{more} ({self.reason})"
