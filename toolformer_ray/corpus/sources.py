"""From the inputs as a user types them to their files or Hugging Face datasets, in a fixed order."""

import json
import logging
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Protocol

import pyarrow.fs as pafs

from toolformer_ray.config import Config, CorpusConfig
from toolformer_ray.config.corpus import Format
from toolformer_ray.corpus import layouts
from toolformer_ray.corpus.columns import fold, text_columns
from toolformer_ray.corpus.file_formats import Records, format_of, read_file
from toolformer_ray.corpus.hub import HubDataset, choose_split, is_hub_name
from toolformer_ray.corpus.rejections import SkippedFiles
from toolformer_ray.corpus.staging import PLAN, STAGING
from toolformer_ray.errors import UserError, quote
from toolformer_ray.util.folders import BEGUN, EVALUATED, EXPORTED, TAUGHT, WORK
from toolformer_ray.util.redact import QUERY
from toolformer_ray.util.storage import Location

log = logging.getLogger(__name__)

_WILDCARD = re.compile(r"[*?\[]")
# A name in the folder, and a path that is then worth looking for.
_OUTPUT_MARKERS = (
    ("shards", PLAN),
    ("shards", STAGING),
    ("README.md", EXPORTED),
    ("predictions.jsonl", EVALUATED),
    (TAUGHT, TAUGHT),
    (WORK, BEGUN),
)
_FORMATS = "jsonl, parquet, arrow, csv, text or wet"
_UNKNOWN = "of no known format"
_NAMES_SHOWN = 5


class Source(Protocol):
    @property
    def name(self) -> str:
        """For messages and rejections. It holds no credentials."""

    @property
    def stamp(self) -> str | None:
        """Cheap to get, and different once the content is. None where there is no such thing."""

    def records(self, corpus: CorpusConfig) -> Records: ...


@dataclass(frozen=True)
class File:
    root: Location  # the input that led here, whose file system and settings apply
    path: str
    stamp: str | None
    format: Format
    relative: bool = False  # typed so, and named so: a run folder is handed to other teams

    @property
    def name(self) -> str:
        return _name(self.root, self.path, relative=self.relative)

    @property
    def location(self) -> Location:
        return _location(self.root, self.path)

    def records(self, corpus: CorpusConfig) -> Records:
        texts = set(map(fold, text_columns(corpus)))  # `content=news/` is a label, and no document
        given = {name: value for name, value in layouts.partitions(self.name).items() if fold(name) not in texts}
        with self.root.fs.open_input_file(self.path) as file:
            for line, record in read_file(file, self.name, self.format, corpus, given):
                if given and isinstance(record, dict):
                    own = set(map(fold, record))
                    record |= {name: value for name, value in given.items() if fold(name) not in own}
                yield line, record


def find_sources(config: Config) -> list[Source]:
    sources, skipped = search_input(config)
    if skipped:
        log.warning("In the input: %s", _describe(skipped))
    return sources


def search_input(config: Config) -> tuple[list[Source], list[SkippedFiles]]:
    """Also what it passed over, other than what another of the inputs reads."""
    if not config.input:
        raise UserError("no input was given: name a file, a folder, a glob or a Hugging Face dataset")
    sources: dict[str, Source] = {}
    skipped: dict[str, tuple[str, str]] = {}  # the reason and the name, by the real path
    for typed in config.input:
        if is_hub_name(typed):
            sources.setdefault(typed, HubDataset.find(typed))
            continue
        files, passed_over = _find_files(typed, config)
        skipped |= passed_over
        for file in files:
            # A file that is named twice is read once. URLs that differ only in their query are different files.
            sources.setdefault(_real(file.root, file.path) if file.root.is_local else file.location.uri, file)
    read = {_real(each.root, each.path) for each in sources.values() if skipped and isinstance(each, File)}
    read |= {path[: slash.start()] for path in read for slash in re.finditer("/", path)}
    return list(sources.values()), _by_reason(each for path, each in skipped.items() if path not in read)


def _location(root: Location, path: str) -> Location:
    below = path[len(root.path) :].strip("/")
    return root / below if below else root


def _name(root: Location, path: str, *, relative: bool = False) -> str:
    return os.path.relpath(path) if relative else str(_location(root, path))


def _real(root: Location, path: str) -> str:
    return os.path.realpath(path) if root.is_local else _name(root, path)


def _find_files(typed: str, config: Config) -> tuple[list[File], dict[str, tuple[str, str]]]:
    if _printable(typed) != typed:
        raise _misnamed(_printable(typed if "://" not in typed else str(Location.of(typed))))
    shown = typed if "://" not in typed else Location.of(typed)
    try:
        root, pattern = _split_glob(typed)
        search = _Search(root, config)
        info = root.info()
        if info.type == pafs.FileType.Directory:
            search.look_above()
        files = list(search.matches(info, pattern) if pattern else search.named(info))
    except (OSError, ValueError, ImportError) as error:
        raise UserError(f"cannot read the input {shown}: {quote(error)}") from None
    if not files and not pattern and not root.exists():
        raise UserError(f"the input {shown} does not exist: check the path")
    relative = root.is_local and "://" not in typed and not os.path.isabs(os.path.expanduser(typed))
    skipped = {
        _real(root, path): (reason, _name(root, path, relative=relative)) for path, reason in search.skipped.items()
    }
    if not files:
        known = skipped and _UNKNOWN not in search.skipped.values()
        remedy = "" if known else f"check the path, or set corpus.format to {_FORMATS}"
        said = "; ".join(filter(None, (_describe(_by_reason(skipped.values())), remedy)))
        raise UserError(f"the input {shown} has no file of a known format: {said}")
    return [replace(file, relative=relative) for file in files], skipped


def _by_reason(skipped: Iterable[tuple[str, str]]) -> list[SkippedFiles]:
    names = defaultdict(list)
    for reason, name in skipped:
        names[reason].append(name)
    return [SkippedFiles(reason, len(each), each[:_NAMES_SHOWN]) for reason, each in names.items()]


def _describe(skipped: list[SkippedFiles]) -> str:
    return "; ".join(f"skipped {each}" for each in skipped)


def _printable(path: str) -> str:
    return path.encode(errors="surrogateescape").decode(errors="backslashreplace")


def _misnamed(path: str) -> UserError:
    return UserError(f"the name of {path} is not UTF-8: rename it")


def _split_glob(typed: str) -> tuple[Location, list[str]]:
    """The folder above the first wildcard, and the pattern for each level below it."""
    path, query = typed, ""
    if "://" in typed and (match := re.search(QUERY, typed)):
        path, query = typed[: match.start()], match[0]
    parts = path.rstrip("/").split("/")
    start = 3 if "://" in typed else 0
    first = next((index for index in range(start, len(parts)) if _WILDCARD.search(parts[index])), None)
    if first is None or os.path.exists(os.path.expanduser(typed)):
        return Location.of(typed), []
    return Location.of("".join(f"{part}/" for part in parts[:first]) + query), parts[first:]


class _Search:
    """Walks one input, and notes what it passes over."""

    def __init__(self, root: Location, config: Config) -> None:
        self.root, self.corpus = root, config.corpus
        out = Location.of(config.out) if config.out else None
        self.out = _real(out, out.path) if out else None
        self.skipped: dict[str, str] = {}  # why, by path
        self.tables: dict[str, str] = {}  # what each is, by its path
        self.misnamed: set[str] = set()
        self.visited: set[str] = set()

    def look_above(self) -> None:
        """The input may be a partition of a table, or its folder of data."""
        folder = str(self.root)
        while re.search(r"/(data|bucket-\d+|[^/]*=[^/]*)$", folder):
            folder = folder.rpartition("/")[0]
            above = Location.of("".join(self.root.uri.rsplit(str(self.root).removeprefix(folder), 1)) or "/")
            with suppress(OSError):  # the right to read the input need not reach that far
                logs = [each for each in layouts.TABLE_LOGS if (above / each).exists()]
                if kind := layouts.table_kind(above, logs):
                    self.tables[self.root.path] = f"part of {kind}"

    def named(self, info: pafs.FileInfo) -> Iterator[File]:
        if info.type != pafs.FileType.Directory:
            yield from self._file(info)
        elif _real(self.root, info.path) == self.out:
            raise UserError(f"{self.out} is both the input and the output: give --out a folder of its own")
        else:
            yield from self._folder(info.path, self._children(info.path))

    def matches(self, info: pafs.FileInfo, pattern: list[str]) -> Iterator[File]:
        if not pattern:
            yield from self._found(info)
        elif info.type == pafs.FileType.Directory:
            children = self._children(info.path)
            if info.path != self.root.path and self._is_output(info.path, children):
                return
            if pattern[0] == "**":
                yield from self.matches(info, pattern[1:])
            for name, child in children.items():
                if name.startswith(".") or not fnmatchcase(name, pattern[0]):
                    continue
                # A pattern that spells the `_` asks for such a folder.
                if child.type != pafs.FileType.Directory or pattern[0].startswith("_") or self._is_data(child):
                    yield from self.matches(child, pattern if pattern[0] == "**" else pattern[1:])

    def _is_data(self, info: pafs.FileInfo) -> bool:
        if reason := layouts.not_data(info.base_name, folder=info.type == pafs.FileType.Directory):
            self.skipped[info.path] = reason
        return not reason

    def _found(self, info: pafs.FileInfo) -> Iterator[File]:
        if info.type != pafs.FileType.Directory:
            if self._is_data(info):
                yield from self._file(info)
        elif (real := _real(self.root, info.path)) not in self.visited:  # links can form a loop
            self.visited.add(real)
            if not self._is_output(info.path, children := self._children(info.path)):
                yield from self._folder(info.path, children)
            elif real != self.out:
                self.skipped[info.path] = "the output of a command"

    def _folder(self, path: str, children: dict[str, pafs.FileInfo]) -> Iterator[File]:
        if "dataset_dict.json" in children:
            split = choose_split(self._json(children["dataset_dict.json"])["splits"], self.corpus, path)
            yield from self._folder(f"{path}/{split}", self._children(f"{path}/{split}"))
        elif "state.json" in children and "dataset_info.json" in children:
            # A saved dataset lists its files; others beside them are caches that repeat its rows.
            for name in (each["filename"] for each in self._json(children["state.json"])["_data_files"]):
                if name not in children:
                    raise UserError(f"the saved dataset {path} lacks its file {name}: save or copy it again")
                yield from self._file(children[name])
        else:
            for child in filter(self._is_data, children.values()):
                yield from self._found(child)

    def _file(self, info: pafs.FileInfo) -> Iterator[File]:
        if info.type == pafs.FileType.NotFound and info.path == self.root.path:
            return
        name = _name(self.root, info.path)
        remedy = None if self.corpus.format == "parquet" else layouts.conversion(name)  # `.snappy` may be its codec
        if remedy or not (kind := self.corpus.format or format_of(name)):
            self.skipped[info.path] = remedy or _UNKNOWN
            return
        if info.path in self.misnamed:
            raise _misnamed(info.path)
        for path, table in self.tables.items():
            if info.path.startswith(f"{path}/"):
                raise UserError(
                    f"{_name(self.root, path)} is {table}, whose files may hold deleted and replaced rows: "
                    "export the table as Parquet, or name its current files one by one"
                )
        yield File(self.root, info.path, f"{info.size} {info.mtime_ns}" if info.mtime_ns else None, kind)

    def _children(self, path: str) -> dict[str, pafs.FileInfo]:
        if path in self.misnamed:
            raise _misnamed(path)
        if self.root.is_local:  # pyarrow's listing leaves out a broken link, and that may be a part of the corpus
            infos = [self._local_info(os.path.join(path, name)) for name in os.listdir(path)]
        else:
            infos = self.root.fs.get_file_info(pafs.FileSelector(path))
        children = {info.base_name: info for info in sorted(infos, key=lambda info: info.base_name)}
        folders = [name for name, info in children.items() if info.type == pafs.FileType.Directory]
        if kind := layouts.table_kind(_location(self.root, path), folders):
            self.tables[path] = kind
        return children

    def _local_info(self, path: str) -> pafs.FileInfo:
        if (shown := _printable(path)) == path:
            return self.root.fs.get_file_info(path)
        self.misnamed.add(shown)  # pyarrow cannot open it, which matters only if it is data
        return pafs.FileInfo(shown, pafs.FileType.Directory if os.path.isdir(path) else pafs.FileType.File)

    def _is_output(self, path: str, children: dict[str, pafs.FileInfo]) -> bool:
        if _real(self.root, path) == self.out:
            return True
        markers = (marker for name, marker in _OUTPUT_MARKERS if name in children)
        if any((_location(self.root, path) / marker).exists() for marker in markers):
            return True
        manifest = self._json(children["manifest.json"]) if {"manifest.json", "data"} <= children.keys() else {}
        return "format_version" in manifest and "tools" in manifest

    def _json(self, info: pafs.FileInfo) -> dict:
        with self.root.fs.open_input_file(info.path) as file:
            return json.loads(file.read())
