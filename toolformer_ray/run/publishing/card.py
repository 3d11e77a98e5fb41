"""The dataset card. Its header is what makes `datasets.load_dataset(OUT)` give C* and nothing else."""

import hashlib
import re
from collections.abc import Iterable
from typing import Any

import yaml

from toolformer_ray.run.kind import Kind
from toolformer_ray.run.manifest import SPLITS, Manifest
from toolformer_ray.run.publishing.rendering import render

CARD = "README.md"

_LISTED_INPUTS = 20
_UNLISTED = ("input", "out", "cluster", "tools", "finetune", "decoding")


def header(patterns: dict[str, str], checksums: Iterable[str], **details: Any) -> str:
    """`patterns` has each split's glob."""
    data_files = [{"split": split, "path": pattern} for split, pattern in patterns.items()]
    # `datasets` keys its cache on the folder's last name and this header. Without the digest, it would answer with the
    # rows of any earlier dataset that was also called `out`.
    description = f"Content digest {hashlib.sha256(' '.join(checksums).encode()).hexdigest()}"
    front = details | {"configs": [{"config_name": "default", "description": description, "data_files": data_files}]}
    return f"---\n{yaml.safe_dump(front, sort_keys=False)}---\n"


def unfinished_card() -> bytes:
    """Stands while files are written. It names no file, so `load_dataset` fails where it would give a part."""
    return f"{header({'train': 'not-finished'}, [])}\nThis folder is not finished. Run its command again.\n".encode()


def render_card(manifest: Manifest, kind: Kind) -> bytes:
    files = manifest["files"]
    splits = {name: [entry for entry in files if entry["split"] == name] for name in SPLITS}
    splits = {name: entries for name, entries in splits.items() if entries}
    config = manifest["config"]
    # Where and on how many workers the job ran says nothing about the data, and may name private hosts.
    settings = {key: value for key, value in config.items() if key not in (*_UNLISTED, *kind.unlisted)}
    settings_yaml = yaml.safe_dump(settings, sort_keys=False, allow_unicode=True)
    body = render(
        kind.card,
        run=manifest,
        splits=splits,
        inputs=config["input"][:_LISTED_INPUTS],
        more_inputs=len(config["input"][_LISTED_INPUTS:]),
        settings=settings_yaml,
        fence="`" * max([3, *(len(run) + 1 for run in re.findall("`+", settings_yaml))]),
    )
    patterns = {name: f"data/{name}-*.parquet" for name in splits}
    checksums = (entry["sha256"] for entry in files)
    front = header(
        patterns, checksums, task_categories=["text-generation"], tags=["toolformer", "tool-use", "synthetic"]
    )
    return f"{front}\n{body}".encode()
