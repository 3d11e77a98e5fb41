"""What is particular to vLLM: a child process that can die, and a compile cache that engines must not share."""

import asyncio

import pytest

from tests.engines.support import VLLM_OPTIONS, assert_rows_match, expected, needs_vllm, noise, own_tokens
from tests.support.models import save_model
from toolformer_ray.config import Config
from toolformer_ray.config.engine import EngineConfig
from toolformer_ray.engines.base import EngineDied
from toolformer_ray.engines.choice import open_engine
from toolformer_ray.engines.vllm_engine import claim_folder
from toolformer_ray.errors import UserError


def test_live_engines_get_different_cache_folders_and_a_later_one_reuses_them(tmp_path):
    (first, lock), (second, _held) = claim_folder(tmp_path), claim_folder(tmp_path)
    assert first != second
    lock.release()
    assert claim_folder(tmp_path)[0] == first


@pytest.mark.vllm
@needs_vllm
def test_a_mistyped_option_names_the_nearest():
    with pytest.raises(UserError, match="'enforce_eager'"):
        asyncio.run(open_engine(Config(engine=EngineConfig(kind="vllm", options={"enforce_eagre": True}))))


@pytest.mark.ray
@pytest.mark.vllm
@needs_vllm
def test_it_runs_in_a_ray_actor_and_its_death_fails_requests(tmp_path):
    from toolformer_ray.cluster.local import ray_session

    class Worker:
        async def run(self, config, request):
            import multiprocessing

            engine = await open_engine(config)
            answer = await engine.logprobs(*request)
            flying = asyncio.create_task(engine.generate([1], n=2, stop=[], seed=0, max_tokens=1000))
            await asyncio.sleep(0.2)
            (core,) = multiprocessing.active_children()
            core.kill()
            errors = await asyncio.gather(flying, return_exceptions=True)
            errors += await asyncio.gather(engine.logprobs(*request), return_exceptions=True)
            await engine.close()
            return answer, [type(error) for error in errors]

    model, request = save_model(tmp_path, "llama"), own_tokens(noise(0, 9), 4)
    config = Config(model=str(tmp_path), engine=EngineConfig(kind="vllm", dtype="float32", options=VLLM_OPTIONS))
    with ray_session(None):
        import ray

        worker = ray.remote(num_cpus=0)(Worker).remote()
        answer, errors = ray.get(worker.run.remote(config, request), timeout=300)
    assert_rows_match(answer, expected(model, *request))
    assert errors == [EngineDied, EngineDied]
