"""Attention over a tree of tokens, in place of the model's own.

A pass is one row of packed tokens with no padding. Each layer writes their keys and values to its store, and then
attends a tile at a time. A tile's keys are gathered into a stage, where what it has in common with the tile before,
the few-shot prompt above all, is left in place: from tile to tile, and from one decoding step to the next.
"""

import math
from collections.abc import Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import AttentionInterface

from toolformer_ray.engines.embedded.tiles import Tile, common_length

IMPLEMENTATION = "toolformer_tree"
_UNSUPPORTED = ("s_aux", "position_bias", "alibi", "indices")


@dataclass
class _Store:
    """One layer's keys, or its values, as (tokens, heads, width)."""

    slots: Tensor
    stage: Tensor


@dataclass
class _Placed:
    """A tile on the device."""

    queries: slice
    kept: int  # leading keys that are on the stage already
    gather: Tensor  # the slots of the others
    distance: Tensor  # from each query back to each key; negative where it must not look
    masks: dict[tuple[int, int | None], Tensor] = field(default_factory=dict)

    def mask(self, group: int, window: int | None, dtype: torch.dtype) -> Tensor:
        if (group, window) not in self.masks:
            hidden = self.distance < 0 if window is None else (self.distance < 0) | (self.distance >= window)
            queries, keys = hidden.shape
            # CUDA's fused kernel would copy, in every layer, a mask whose rows are not aligned.
            mask = hidden.new_zeros((queries, group, keys + -keys % 16), dtype=dtype)
            mask[..., :keys].masked_fill_(hidden[:, None], -math.inf)
            self.masks[group, window] = mask.flatten(0, 1)[None, None, :, :keys]
        return self.masks[group, window]


class TreeAttention:
    def __init__(self, capacity: int, device: torch.device) -> None:
        self.slides = False  # whether the model has named a sliding window
        self._capacity = capacity
        self._device = device
        self._layers: list[tuple[_Store, _Store]] = []
        self._staged = np.empty(0, np.int64)
        self._stage_length = 0

    @property
    def layers(self) -> int:
        return len(self._layers)

    @property
    def token_bytes(self) -> int:
        return sum(store.slots[0].nbytes for layer in self._layers for store in layer)

    def prepare(self, tiles: Sequence[Tile], slots: np.ndarray, positions: np.ndarray) -> None:
        """Sets up the coming pass, whose tokens have these slots and positions."""
        self._layer = 0
        self._written = self._tensor(slots)
        self._staged[np.isin(self._staged, slots)] = -1  # evicted, and now another token's
        if (longest := max(tile.keys for tile in tiles)) > self._stage_length:
            self._stage_length = min(1 << (longest - 1).bit_length(), self._capacity)
            self._staged = self._staged[:0]
        self._tiles = []
        query_positions = self._tensor(positions).int()
        start = 0
        for tile in tiles:
            keys, key_positions, on_path = tile.layout()
            queries = slice(start, start := start + tile.queries)
            distance = query_positions[queries, None] - self._tensor(key_positions).int()
            kept = common_length(self._staged, keys)
            distance.masked_fill_(~self._tensor(on_path), -1)
            self._tiles.append(_Placed(queries, kept, self._tensor(keys[kept:]), distance))
            self._staged = keys

    def attend(
        self, query: Tensor, key: Tensor, value: Tensor, scale: float | None, window: int | None, cap: float | None
    ) -> Tensor:
        """Takes (1, heads, tokens, width) and returns (1, tokens, heads, width), as transformers expects."""
        self.slides |= window is not None
        stores = self._write(key[0].transpose(0, 1), value[0].transpose(0, 1))
        _, heads, length, width = query.shape
        shared_heads = key.shape[1]
        group = heads // shared_heads
        # Query heads that share a key head become further queries, so that no key is repeated.
        folded = query.unflatten(1, (shared_heads, group)).transpose(2, 3).contiguous()
        output = query.new_empty(length, shared_heads, group, value.shape[-1])
        for tile in self._tiles:
            end = tile.kept + len(tile.gather)
            for store in stores:
                torch.index_select(store.slots, 0, tile.gather, out=store.stage[tile.kept : end])
            keys, values = (store.stage[None, :end].transpose(1, 2) for store in stores)
            queries = folded[:, :, tile.queries].flatten(2, 3)
            mask = tile.mask(group, window, query.dtype)
            if cap is None:
                mixed = torch.nn.functional.scaled_dot_product_attention(queries, keys, values, mask, scale=scale)
            else:
                scores = cap * torch.tanh(queries @ keys.mT * ((scale or width**-0.5) / cap))
                mixed = (scores + mask).softmax(-1, dtype=torch.float32).to(values.dtype) @ values
            output[tile.queries] = mixed[0].unflatten(1, (-1, group)).transpose(0, 1)
        return output.flatten(1, 2)[None]

    def _write(self, keys: Tensor, values: Tensor) -> tuple[_Store, _Store]:
        if self._layer == len(self._layers):
            self._layers.append((self._new_store(keys), self._new_store(values)))
        stores = self._layers[self._layer]
        self._layer += 1
        for store, states in zip(stores, (keys, values), strict=True):
            store.slots.index_copy_(0, self._written, states)
            if len(store.stage) < self._stage_length:
                store.stage = states.new_empty(self._stage_length, *states.shape[1:])
        return stores

    def _new_store(self, like: Tensor) -> _Store:
        return _Store(like.new_empty(self._capacity, *like.shape[1:]), like.new_empty(0))

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self._device)


# Not every model hands unknown keyword arguments down to its attention, so the pass's state goes round it.
current: ContextVar[TreeAttention] = ContextVar("tree_attention")


def _forward(
    module: torch.nn.Module, query: Tensor, key: Tensor, value: Tensor, attention_mask: Tensor | None, **options: Any
) -> tuple[Tensor, None]:
    if attention_mask is not None or any(options.get(name) is not None for name in _UNSUPPORTED):
        raise NotImplementedError(f"{type(module).__name__} adds a mask, a bias or sinks of its own")
    scale, window, cap = (options.get(name) for name in ("scaling", "sliding_window", "softcap"))
    return current.get().attend(query, key, value, scale, window, cap), None


AttentionInterface.register(IMPLEMENTATION, _forward)
