"""How a language writes its values, from Unicode's locale data (CLDR, through Babel)."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from typing import Any

import regex
from babel import Locale, localedata

_ENGLISH = ("en", "en_GB")
_EVERYDAY = regex.compile(r"(?:area|digital|energy|power|speed|temperature|volume|mass|length|duration)-.*(?<!person)")
_NO_UNITS = ("in", "rd", "s", "st")  # symbols that mostly stand for something else after a number
_SAMPLE = 1000  # characters from which a language is told
_LEAD = 8.0  # in log-probability, that another language needs over English: a few words could be anything


def alternatives(words: Iterable[str]) -> str:
    """A pattern for any of these, the longest first, with any kind of space where they have one."""
    patterns = (r"\s".join(map(regex.escape, word.split())) for word in sorted(set(words), key=lambda w: (-len(w), w)))
    return "|".join(patterns) or "(?!)"


@dataclass(frozen=True)
class Language:
    """Its own spellings, and English ones besides, which turn up in the text of every language."""

    code: str

    @cached_property
    def locales(self) -> list[Any]:
        return [Locale.parse(name) for name in dict.fromkeys((self.code, *_ENGLISH))]

    @cached_property
    def decimal_mark(self) -> str:
        return self.locales[0].number_symbols["latn"]["decimal"]

    @cached_property
    def scales(self) -> dict[str, int]:
        """Words such as "million", and the power of ten for each."""
        return dict(self._compact("long"))

    @cached_property
    def short_scales(self) -> dict[str, int]:
        """Such as "bn" and "m", which could as well be units."""
        return dict(self._compact("short"))

    @cached_property
    def units(self) -> dict[str, str]:
        """From each name and symbol of an everyday unit to the unit: "metres" and "m" give "length-meter"."""
        known = [unit for unit in self.locales[-1]._data["unit_patterns"] if _EVERYDAY.fullmatch(unit)]
        names = {name: unit for width in ("short", "long") for unit in known for name in self.unit_names(unit, width)}
        return {name: unit for name, unit in names.items() if name not in _NO_UNITS}

    def unit_names(self, unit: str, width: str = "long") -> set[str]:
        """Of a unit that CLDR knows, such as "duration-hour", in each number and case."""
        forms = (locale._data["unit_patterns"].get(unit, {}).get(width, {}) for locale in self.locales)
        patterns = (pattern for each in forms for form, pattern in each.items() if form != "per")
        return {name for pattern in patterns if (name := pattern.replace("{0}", "").strip().casefold())}

    def _compact(self, width: str) -> Iterator[tuple[str, int]]:
        for locale in reversed(self.locales):  # a German "Billion" is not an English one
            for patterns in locale.compact_decimal_formats.get(width, {}).values():
                for size, number in patterns.items():
                    word = " ".join(number.pattern.replace("0", "").replace("'", "").casefold().split()).rstrip(".")
                    if word and number.pattern.count("0") == 1:
                        yield word, len(size) - 1


@cache
def language(code: str) -> Language:
    return Language(code)


ENGLISH = language("en")


def language_of(text: str) -> Language:
    return _identified(text[:_SAMPLE])


@lru_cache(maxsize=256)
def _identified(sample: str) -> Language:
    import py3langid

    scores = {code: score for code, score in py3langid.rank(sample) if len(code) == 2 and localedata.exists(code)}
    best = max(scores, key=scores.__getitem__)
    return language(best) if scores[best] > scores["en"] + _LEAD else ENGLISH
