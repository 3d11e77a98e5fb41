import pytest

from toolformer_ray.annotate.guards.prose import Prose


def allows(marked):
    """`^` marks the space in question."""
    return Prose(marked.replace("^", " ")).allows(marked.index("^"))


@pytest.mark.parametrize(
    "text",
    [
        "Run it:\n```\nlimit^24\n```\nDone.",
        "~~~\nlimit^24\n~~~\nDone.",
        "A stray fence ```\n\n```python\nlimit^24\n```",
        "````\n```\nlimit^24\n```\n````",
        "Use `sleep^24` here.",
        "See <pre>a\nb^24</pre> too.",
        'See <img alt="all^24"> too.',
        'See <a href="/x">all^24</a> too.',
        "See [all^24](/list) too.",
        "Go to^https://example.org/24 now.",
        "As shown^[24] before.",
        "We get $$x +^24$$ here.",
        "We get $x =^24$ here.",
        "Since 3 +^24 is more.",
        "Since^24 * 2 is more.",
        "int limit =^24;",
        'It sends {"limit":^24} back.',
    ],
)
def test_no_call_goes_outside_prose(text):
    assert not allows(text)


@pytest.mark.parametrize(
    "text",
    [
        "It costs $12, or^$24 for two.",
        "After `code` and [a link](/x) come^24 words.",
        "12 volts at 2 amps =^24 watts",
        "If a < b we get^24 and c > d.",
        "Notes\n\n~~~\n\nThat is^24 in all.",
        "Notes\n\n~~~\n\nThat is^24 in all.\n\n~~~\n\nMore notes.",
        "Notes\n~~~~~~~~~~~~~~~\nThat is^24 in all.\nMore\n~~~~~~~~~~~~~~~\n",
        "A fence that is never closed:\n```\nThat is^24 in all.",
        "A stray fence ```\nThat is^24 in all.\n```python\nlimit\n```",
        "The <code> tag is one of^24 that we use, as in <code>x</code>.",
        "He waited (for days) and got^24 of them.",
    ],
)
def test_prose_beside_such_things_takes_calls(text):
    assert allows(text)
