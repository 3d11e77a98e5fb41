"""What other programs leave in a folder of data: partitions, logs, unfinished work and files of other kinds."""

import re
from collections.abc import Collection
from urllib.parse import unquote

from toolformer_ray.corpus.streams import uncompressed
from toolformer_ray.util.storage import Location

_ABOUT_THE_DATA = re.compile(
    r"(readme|licen[cs]e|notice|changelog)(\.md|\.txt)?|(dataset_infos?|manifest)\.json"
    r"|_success|_(common_)?metadata|_(started|committed)_\w+|.*_\$folder\$",
    re.IGNORECASE,
)
_UNFINISHED = ("._copying_", ".inprogress", ".crdownload", ".tmp")
_CONVERSIONS = {
    "a spreadsheet: save it as CSV UTF-8": (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".numbers"),
    "a formatted document: save it as plain text": (".docx", ".doc", ".odt", ".rtf", ".pdf", ".epub", ".pages"),
    "an archive: unpack it": (".zip", ".tar", ".tgz", ".7z", ".rar"),
    "in a compression that is not read: decompress it": (".lz4", ".br", ".snappy", ".deflate", ".lzma", ".lzo"),
    "in a format that is not read: export it as Parquet": (".orc", ".avro", ".lance", ".sqlite", ".duckdb"),
}
TABLE_LOGS = ("_delta_log", ".hoodie", "metadata", "snapshot")


def not_data(name: str, *, folder: bool) -> str | None:
    """Why an entry of a folder is passed over."""
    if name.startswith((".", "__MACOSX", "~$")):
        return "hidden"
    if folder:  # the rule of Hadoop, Spark and pyarrow
        return "a working folder, as its name starts with _" if name.startswith("_") and "=" not in name else None
    if name.lower().endswith(_UNFINISHED):
        return "still being written"
    return "about the data" if _ABOUT_THE_DATA.fullmatch(name) else None


def conversion(name: str) -> str | None:
    """What a file is and how to make it readable, if it is of a well-known kind that no reader takes."""
    plain = name.lower() if name.lower().endswith(".zip") else uncompressed(name.lower())[0]
    return next((remedy for remedy, suffixes in _CONVERSIONS.items() if plain.endswith(suffixes)), None)


def table_kind(folder: Location, names: Collection[str]) -> str | None:
    """Such a table keeps the files of its deleted and replaced rows, and only its log tells them from the rest."""
    if "_delta_log" in names:
        return "a Delta table"
    if ".hoodie" in names:
        return "a Hudi table"
    for log, pattern, kind in (
        ("metadata", r"(v\d+|\d+-[\w-]+)(\.gz)?\.metadata\.json(\.gz)?", "an Iceberg table"),
        ("snapshot", r"snapshot-\d+", "a Paimon table"),
    ):
        if log in names and any(re.fullmatch(pattern, each.base_name) for each in (folder / log).children()):
            return kind
    return None


def partitions(path: str) -> dict[str, str | None]:
    """The columns that folders such as `lang=en/` stand for."""
    pairs = (folder.split("=", 1) for folder in path.split("/")[:-1] if "=" in folder)
    return {unquote(name): None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value) for name, value in pairs}
