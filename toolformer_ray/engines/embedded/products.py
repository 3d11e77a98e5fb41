"""The fastest exact matrix product for a device.

On x86, torch sends float32 products to MKL, which leaves AMD's AVX-512 units idle. oneDNN, which ships in the same
wheel, uses them and about doubles the rate.
"""

import os
from functools import partial

import torch
from torch import Tensor
from transformers.pytorch_utils import Conv1D


def _suits_onednn(weight: Tensor) -> bool:
    wide = torch.backends.cpu.get_cpu_capability() == "AVX512"
    return wide and weight.is_cpu and weight.dtype == torch.float32 and torch.backends.mkldnn.is_available()


def _onednn_linear(inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")


def linear(inputs: Tensor, weight: Tensor) -> Tensor:
    return _onednn_linear(inputs, weight, None) if _suits_onednn(weight) else inputs @ weight.T


def speed_up(model: torch.nn.Module) -> None:
    # Nearly every pass has a new shape, and the default of 1,024 compiled kernels would hold half a gigabyte.
    for name in ("LRU_CACHE_CAPACITY", "ONEDNN_PRIMITIVE_CACHE_CAPACITY"):
        os.environ.setdefault(name, "128")
    for module in model.modules():
        if (type(module) is torch.nn.Linear or type(module) is Conv1D) and _suits_onednn(module.weight):
            if isinstance(module, Conv1D):  # GPT-2's linear layer, whose weight is stored transposed
                module.weight.data = module.weight.data.T.contiguous().T
            weight = module.weight.T if isinstance(module, Conv1D) else module.weight
            module.forward = partial(_onednn_linear, weight=weight, bias=module.bias)  # type: ignore[method-assign]
