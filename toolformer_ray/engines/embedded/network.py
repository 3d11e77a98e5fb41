"""A transformers model whose output head runs in float32, and only on chosen rows."""

import inspect
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from toolformer_ray.engines.embedded.products import linear, speed_up


class Network:
    """Replaces the head's `forward` and nothing else, so the model still scales or caps its own logits."""

    def __init__(self, model: Any) -> None:
        self.model = model.eval().requires_grad_(False)
        self.config = model.config.get_text_config()
        self.device: torch.device = model.device
        self._own_attention = self.config._attn_implementation
        self._takes_cache_flag = "use_cache" in inspect.signature(model.forward).parameters
        speed_up(model)
        head = model.get_output_embeddings()
        self.vocabulary = min(head.weight.shape[0], model.get_input_embeddings().weight.shape[0])
        # CUDA accumulates and returns float32 from narrow inputs; other devices need a float32 copy of the weights.
        self._weight = head.weight if self.device.type == "cuda" else head.weight.float()
        self._bias = None if head.bias is None else head.bias.float()
        head.forward = self._head

    def logprobs(
        self, tokens: Tensor, choose: Callable[[Tensor], Tensor], attention: str | None = None, **inputs: Any
    ) -> Tensor:
        """(rows, vocabulary) for the rows that `choose` picks from the (tokens, width) input of the head."""
        self._choose = choose
        self.config._attn_implementation = attention or self._own_attention
        if self._takes_cache_flag:
            inputs["use_cache"] = False
        logits = self.model(input_ids=tokens, **inputs).logits[0]
        return torch.log_softmax(logits, -1, out=logits)

    def _head(self, hidden: Tensor) -> Tensor:
        rows = self._choose(hidden.flatten(0, -2)).to(self._weight.dtype)
        if rows.dtype == torch.float32:
            logits = linear(rows, self._weight)
        else:
            logits = torch.mm(rows, self._weight.T, out_dtype=torch.float32)
        return (logits if self._bias is None else logits.add_(self._bias))[None]
