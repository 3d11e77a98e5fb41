import json
import tempfile

from toolformer_ray.config import Config, CorpusConfig
from toolformer_ray.corpus.plan import freeze_plan, read_shard, restore_staging
from toolformer_ray.util.storage import Location

ROWS = [
    {"id": "a", "text": 'The café sold 1,200 cups, "mostly" tea.\nIt shut.', "url": "https://example.org/2020/03/14/a"},
    {"id": "b", "text": "Of 400 seats; 100 [were] -> free.", "url": "https://example.org/b"},
    {"id": "c", "text": "A third\tnote.", "url": "https://example.org/c"},
]


def numbered(count):
    return [{"id": f"{n:05}", "text": f"Note {n} says that {n * 7919 % 1000} birds came."} for n in range(count)]


def json_lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else json_lines(content))
    return path


def job(*inputs, out=None, seed=0, **corpus):
    return Config(input=tuple(map(str, inputs)), out=out and str(out), seed=seed, corpus=CorpusConfig(**corpus))


def contents(run, plan, config):
    """Documents and rejections in the order of the input."""
    shards = [read_shard(run, each, config.corpus) for each in sorted(plan.shards, key=lambda s: (s.piece, s.group))]
    return [d for documents, _ in shards for d in documents], [r for _, rejections in shards for r in rejections]


def read(*inputs, **settings):
    config = job(*inputs, **settings)
    with tempfile.TemporaryDirectory() as folder:
        run = Location.of(config.out or folder)
        plan = freeze_plan(config, run)
        restore_staging(config, run)
        return contents(run, plan, config)


def plain(*inputs, **settings):
    documents, rejections = read(*inputs, **settings)
    assert rejections == []
    return [{"id": each.id, "text": each.text, "url": each.url} for each in documents]


def texts(*inputs, **settings):
    return [row["text"] for row in plain(*inputs, **settings)]
