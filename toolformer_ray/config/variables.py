"""`${NAME}` in a setting. A config keeps the reference, and the value is put in only where it is used."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from toolformer_ray.config import Config
from toolformer_ray.errors import UserError
from toolformer_ray.util.redact import HIDDEN, hide, without_secrets

_REFERENCE = re.compile(r"\$(\$?)\{([A-Za-z_]\w*)\}")


def leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, Mapping | list | tuple | set | frozenset):
        for each in value.values() if isinstance(value, Mapping) else value:
            yield from leaves(each)
    else:
        yield value


def variables_in(value: Any) -> dict[str, str]:
    """Of the variables that plain data refers to, those that are set here."""
    found = (match for each in leaves(value) if isinstance(each, str) for match in _REFERENCE.finditer(each))
    return {match[2]: os.environ[match[2]] for match in found if not match[1] and match[2] in os.environ}


def filled(value: Any, where: str) -> Any:
    """Plain data with each `${NAME}` replaced by the variable's value, and each `$${NAME}` by the text `${NAME}`."""

    def look_up(match: re.Match[str]) -> str:
        if match[1]:
            return match[0][1:]
        if not os.environ.get(match[2]):
            raise UserError(f"{where} refers to {match[0]}, and that variable is empty or not set; export {match[2]}")
        return os.environ[match[2]]

    if type(value) is dict:
        return {key: filled(each, f"{where}.{key}") for key, each in value.items()}
    if type(value) in (list, tuple):
        return type(value)(filled(each, where) for each in value)
    if not isinstance(value, str):
        return value
    if value == HIDDEN:
        raise UserError(f"{where} comes from a run folder, which does not store it; give the job file with --config")
    return _REFERENCE.sub(look_up, value) if "${" in value else value


def with_engine_variables(config: Config) -> Config:
    return replace(config, engine=replace(config.engine, options=filled(config.engine.options, "engine.options")))


def with_location_variables(config: Config) -> Config:
    return replace(
        config,
        input=tuple(filled_location(each, "input") for each in config.input),
        out=config.out and filled_location(config.out, "out"),
        cluster=replace(config.cluster, address=(at := config.cluster.address) and filled_location(at, "address")),
        finetune=replace(config.finetune, out=(at := config.finetune.out) and filled_location(at, "finetune.out")),
    )


def filled_location(text: str, where: str) -> str:
    """A run records where its files are, so a secret may stand only in the parts of a URL that it leaves out."""
    for name, value in variables_in(without_secrets(text)).items():
        if value and without_secrets(value) == value:
            raise UserError(
                f"{where} has ${{{name}}} in its path, which the run folder would record; "
                "write the path out, and keep references for a URL's login or query"
            )
    hide(variables_in(text).values())
    return filled(text, where)
