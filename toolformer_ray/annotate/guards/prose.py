"""Prose only: no call goes inside code, a URL, a link, a tag or a formula, nor where the source goes on with `[`."""

import re
from bisect import bisect_right
from functools import cached_property

# A block that is never closed is none: pages are cut short, and a row of tildes before a blank line divides prose.
# Every pattern gives up at the next opening mark, which keeps the scan linear.
_NOT_PROSE = re.compile(
    r"""
      (?P<fence>(?<!`)`{3,8}+(?!`) | (?<!~)~{3,8}+(?!~|[ \r]*\n\s*\n))
      (?s:(?!(?P=fence)).)*+ (?P=fence)(?![A-Za-z][\w+#-]*\r?$)
    | <(?P<block>pre|code|script|style|math)\b[^<>]*> (?s:(?!</?(?P=block)\b).)*+ </(?P=block)>
    | <a\s[^<>]*>[^<]*</a>
    | </?[A-Za-z!][^<>]{0,1000}>
    | `[^`\n]+`
    | \[[^\[\]]{0,1000}\] (?:\([^()\n]*\))?
    | \{[^{}]{0,1000}\}
    | \$\$[^$]{1,1000}\$\$ | \\\([^()\n]*\\\) | \$(?=[^$\n]{0,200}[\\^_=])[^$\s\d][^$\n]{0,200}\$(?!\d)
    | ^(?:[ ]{4}|\t)[^\n=]*=.* | ^(?=.*[=(]).*[;{][ \r]*$
    """,
    re.VERBOSE | re.MULTILINE,
)
_NOT_A_WORD = re.compile(r" ?(?:[\[<`]|[(\"']?(?:\w{2,8}://|www\.)|[\w.+-]{1,64}@\w)", re.ASCII)
_OPERAND = re.compile(r"[\d%)] [-+*/x×÷^]$")
_OPERATOR = re.compile(r" ?[$€£(]?[\d.,]{1,32}%? ?[+*×÷^] ?[$€£(]?\d")


class Prose:
    def __init__(self, text: str) -> None:
        self._text = text

    @cached_property
    def _edges(self) -> list[int]:
        return [edge for match in _NOT_PROSE.finditer(self._text) for edge in match.span()]

    def allows(self, offset: int) -> bool:
        text = self._text
        return not (
            _NOT_A_WORD.match(text, offset)
            or _OPERATOR.match(text, offset)
            or _OPERAND.search(text, max(0, offset - 3), offset)
            or bisect_right(self._edges, offset) % 2
        )
