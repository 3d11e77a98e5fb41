import contextlib
import functools

import pytest

from tests.engines.support import KINDS, open_rig
from tests.support.models import TOKENIZERS


@pytest.fixture(scope="package", params=KINDS)
def kind(request):
    return request.param


@pytest.fixture(scope="package")
def rigs(kind, tmp_path_factory):
    """vLLM is slow to start, so each model is opened once for all the tests of this folder."""
    with contextlib.ExitStack() as stack:
        yield functools.cache(lambda name: stack.enter_context(open_rig(kind, name, tmp_path_factory.mktemp(name))))


@pytest.fixture
def rig(rigs):
    """Each engine, on a random Llama with SmolLM2's tokenizer."""
    return rigs("llama")


@pytest.fixture(params=TOKENIZERS)
def each_rig(request, rigs):
    """Each engine, on a random GPT-2 with GPT-2's tokenizer and on a random Llama with SmolLM2's."""
    return rigs(request.param)
