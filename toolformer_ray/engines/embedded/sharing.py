"""Decides whether a model may run as a tree, and up to what length."""

import logging
import sys
from dataclasses import dataclass

import numpy as np
import torch

from toolformer_ray.engines.base import Usage
from toolformer_ray.engines.embedded.network import Network
from toolformer_ray.engines.embedded.passes import Budget, PlainPasses, TreePasses
from toolformer_ray.engines.embedded.work import Scoring

logger = logging.getLogger(__name__)

_TRIAL = Budget(tokens=128)


@dataclass(frozen=True)
class Sharing:
    longest: int  # sequence that the tree computes exactly
    token_bytes: int  # of keys and values


def probe_sharing(network: Network) -> Sharing | None:
    """Tries the tree on this very model. None where it fails, or disagrees with the model's own attention."""
    try:
        return _probe(network)
    except Exception as error:  # a model's code may trip over packed tokens in any way
        logger.warning("%s runs without prefix sharing, which is slower: %s", type(network.model).__name__, error)
        return None


def _probe(network: Network) -> Sharing:
    config = network.config
    kinds = set(getattr(config, "layer_types", None) or ())
    if kinds - {"full_attention", "sliding_attention"}:
        raise NotImplementedError("some of its layers are not plain attention")
    tree = TreePasses(network, _TRIAL, _TRIAL.tokens, Usage())
    packed = _trial(tree, network.vocabulary)
    if tree.attention.layers < config.num_hidden_layers:
        raise NotImplementedError("its attention cannot be replaced")
    difference = np.abs(packed - _trial(PlainPasses(network, _TRIAL, Usage()), network.vocabulary)).mean()
    if not difference < (1e-3 if network.model.dtype == torch.float32 else 0.25):
        raise NotImplementedError(f"packing moves its log-probabilities by {difference:.2g}")

    longest = sys.maxsize
    if (
        (window := getattr(config, "sliding_window", None))
        and not tree.attention.slides
        and kinds != {"full_attention"}
    ):
        longest = window  # it applies the window in its own mask, which the tree never sees
    rope = getattr(config, "rope_parameters", None) or {}
    if rope.get("rope_type") == "longrope":  # past this length, a pass's longest sequence changes all the others
        longest = min(longest, rope["original_max_position_embeddings"])
    return Sharing(longest, tree.attention.token_bytes)


def _trial(passes: TreePasses | PlainPasses, vocabulary: int) -> np.ndarray:
    """Scores sequences that fork, both within a pass and from an earlier pass."""
    a, b, c, d = np.random.default_rng(0).integers(vocabulary, size=(4, 4)).tolist()
    values = []
    for sequences in ([a + b, a + c, d + b], [a + c + d]):
        jobs = [Scoring(tokens, 1, [a] * len(tokens)) for tokens in sequences]
        passes.waiting.extend(jobs)
        while passes.waiting or passes.jobs:
            passes.step()
        values += [row for job in jobs for row in job.future.result()]
    return np.array(values)
