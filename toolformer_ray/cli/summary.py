"""What a finished run prints: what was skipped, each funnel, a few kept calls, and advice where none was kept."""

from toolformer_ray.dataset.kinds import kind_of
from toolformer_ray.run.manifest import read_manifest, read_rows
from toolformer_ray.util.storage import Location


def print_summary(run: Location) -> None:
    manifest = read_manifest(run)
    rows = read_rows(run / manifest["files"][0]["path"])
    print(*kind_of(manifest["config"]).summary(manifest, rows, str(run)), sep="\n")
