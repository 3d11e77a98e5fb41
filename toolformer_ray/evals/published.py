"""The papers' figures, to print beside ours: Toolformer's tables 3 to 8 (GPT-J) and ReAct's table 1 (PaLM-540B)."""

from typing import Literal

Variant = Literal["base", "control", "disabled", "tools"]
"""The paper's rows: GPT-J, GPT-J + CC, Toolformer (disabled) and Toolformer."""

_VARIANTS = ("base", "control", "disabled", "tools")
_TOOLFORMER = {
    ("lama", "SQuAD"): (17.8, 19.2, 22.1, 33.8),
    ("lama", "Google-RE"): (4.9, 5.6, 6.3, 11.5),
    ("lama", "T-REx"): (31.9, 33.2, 34.9, 53.5),
    ("asdiv", ""): (7.5, 9.6, 14.8, 40.4),
    ("svamp", ""): (5.2, 5.0, 6.3, 29.4),
    ("mawps", ""): (9.9, 9.3, 15.0, 44.0),
    ("webquestions", ""): (18.5, 18.4, 18.9, 26.3),
    ("nq", ""): (12.8, 12.2, 12.6, 17.7),
    ("triviaqa", ""): (43.9, 45.6, 46.7, 48.8),
    ("templama", ""): (13.7, 12.9, 12.7, 16.3),
    ("dateset", ""): (3.9, 2.9, 5.9, 27.3),
    ("mlqa", "es"): (15.2, 15.7, 19.8, 20.6),
    ("mlqa", "de"): (16.5, 14.9, 11.9, 13.5),
    ("mlqa", "hi"): (1.3, 0.5, 1.2, 1.4),
    ("mlqa", "vi"): (8.2, 8.3, 10.1, 10.6),
    ("mlqa", "zh"): (18.2, 13.7, 15.0, 16.8),
    ("mlqa", "ar"): (8.2, 4.6, 3.1, 3.7),
    ("perplexity", ""): (9.9, 10.3, 10.3, 10.3),  # WikiText
}
_REACT = {  # HotpotQA, FEVER
    "direct": (28.7, 57.1),
    "cot": (29.4, 56.3),
    "cot-sc": (33.4, 60.4),
    "act": (25.7, 58.9),
    "react": (27.4, 60.9),
    "cot-sc-react": (34.2, 64.6),
    "react-cot-sc": (35.1, 62.0),
}


def published(task: str, subset: str, method: str, variant: Variant) -> float | None:
    """An accuracy from 0 to 1, or a perplexity."""
    if method in _REACT and task in ("hotpotqa", "fever"):
        figure = _REACT[method][task == "fever"]
    elif method == "toolformer" and (task, subset) in _TOOLFORMER:
        figure = _TOOLFORMER[task, subset][_VARIANTS.index(variant)]
    else:
        return None
    return figure if task == "perplexity" else round(figure / 100, 3)
