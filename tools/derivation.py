"""Whether a text presents a number as worked out, and not merely as one more fact.

On the web, most numbers that happen to be a sum or a product of earlier ones are nothing of the kind. Writers
mark the real ones: with "so" or "in total" close by, or by having asked "how many" just before.
"""

import re

QUESTION_REACH = 1000
CLAUSE_REACH = 80

_QUESTION = re.compile(
    r"""\b(?:how[ ](?:many|much|long|far|old|fast|tall|big)
    |what(?:.s|[ ]is|[ ]was|[ ]will[ ]be|[ ]are)[ ][^.?\n]{0,40}?
        \b(?:total|sum|average|difference|cost|price|amount|number)
    |what[ ]percent\w*)\b[^.?\n]{0,300}\?
    |(?:^|[.,][ ])(?:calculate|compute|(?:find|determine)[ ]the[ ](?:total|sum|number))\b[^.?\n]{0,300}[.?]""",
    re.VERBOSE | re.IGNORECASE | re.MULTILINE,
)
_LEADS_TO = re.compile(
    r"""(?:  # these reach to the first number of their clause
      (?:\b(?:total\w*|sum|combined|altogether|in[ ]all|remain(?:ing|s|der)|differences?|equals?|thus|therefore|hence
           |(?:that|which|this)[ ](?:mean[st]|ma[dk]es?|gives|leaves)|multiplied|divided)
         |(?:^|[,.;:][ ])so(?![ ](?:far|many|much)))\b[^.!?\n\d]*
      # and these must stand right before it
      |(?:\b(?:(?:that|which)(?:.s|[ ]is|[ ]was)|leaving|the[ ]other|up|down|averag\w+(?:[ ]of)?|sav(?:es?|ing)
           |(?:adds?|added|comes?|came|works?|worked|amounts?)(?:[ ]up|[ ]out)?[ ]to
           |(?:savings?|increase|decrease|drop|rise|gain|loss|profit|rate|margin)[ ]of)
         (?:[ ](?:an?|by|just|only|about|roughly|around|nearly))*
         |=|(?:\(|\bor[ ])(?:about|roughly|approximately))[ ]
    )\Z""",
    re.VERBOSE | re.IGNORECASE | re.MULTILINE,
)
_FOLLOWS = re.compile(
    r"""(?:[ ][a-z]+){0,2}?[ ](?:in[ ]total|in[ ]all|altogether|total|combined|left|remain\w*|apiece|on[ ]average
    |increase|decrease|decline|drop|(?:more|fewer|less)[ ]than|later|earlier|prior)\b""",
    re.VERBOSE,
)


def reads_as_derived(text: str, start: int, end: int) -> bool:
    return bool(
        _FOLLOWS.match(text, end)
        or _QUESTION.search(text, max(0, start - QUESTION_REACH), start)
        or _LEADS_TO.search(text, max(0, start - CLAUSE_REACH), start)
    )
