import asyncio
import json
import runpy

from tests.engines.support import noise, own_tokens
from tests.support.models import save_model
from tests.support.recording import read_requests
from toolformer_ray.config import Config
from toolformer_ray.config.engine import EngineConfig
from toolformer_ray.engines.choice import open_engine


def test_a_recorded_run_replays_with_the_same_work(tmp_path, capsys):
    file = tmp_path / "requests.jsonl"
    save_model(tmp_path, "gpt2")
    settings = EngineConfig(kind="tests/support/recording.py:record", options={"file": str(file), "kind": "torch"})

    async def run():
        engine = await open_engine(Config(model=str(tmp_path), engine=settings))
        for call in (1, 2):
            await engine.logprobs(*own_tokens([0, call, *noise(0, 10)], 7))
        await engine.generate([0, 3], n=2, stop=[], seed=0, max_tokens=3)
        await engine.close()

    asyncio.run(run())
    assert read_requests(file)[-1] == {"tokens": [0, 3], "lengths": [3, 3]}
    runpy.run_module("benchmarks.replay")["main"]([str(file), "--device", "cpu"])
    report = json.loads(capsys.readouterr().out)
    assert (report["scoring"]["computed_tokens"], report["scoring"]["cached_tokens"]) == (21, 1)
    assert report["sampling"]["computed_tokens"] == 1 + 2 * 2
    gain = report["drift_from_float32"]["gain"]
    assert gain["count"] == 1
    assert 0 < gain["max"] < 0.1
