"""Runs a twin of the model on a few tokens, and watches where each layer's weight and output go."""

import contextlib
import logging
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import Module
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves
from torch.utils.weak import WeakIdKeyDictionary

from tilebook.client.engines.transformers.takeover import twin_of

log = logging.getLogger("tilebook")

UNCHANGED = frozenset(
    {"shape", "size", "dim", "ndim", "numel", "__len__", "device", "is_cuda", "is_cpu", "is_meta", "requires_grad"}
    | {"is_floating_point", "get_device", "layout"}
)
"""What may be asked of a weight, since the answer is the same in fp8."""
CHOICES = frozenset({"topk", "argmax", "argmin", "sort", "argsort", "kthvalue", "multinomial"})

_PRODUCTS = {"linear", "matmul", "mm", "bmm", "addmm", "baddbmm", "einsum", "conv1d", "scaled_dot_product_attention"}
_FIRST_ONLY = {"to", "type_as", "view_as", "expand_as", "reshape_as"}  # the other tensor lends no values
_TOKENS = 8


class Watch(TorchFunctionMode):
    def __init__(self, layers: Mapping[str, Module]) -> None:
        super().__init__()
        self.reached: set[str] = set()
        self.read: set[str] = set()
        """Layers whose weight, or its type, was used outside their own forward."""
        self.routers: set[str] = set()
        """Layers whose output was chosen from, with no other product in between."""
        self._owners = {
            id(weight): name
            for name, layer in layers.items()
            for weight in layer.parameters(recurse=False)
            if weight.dim() > 1
        }
        self._sources = WeakIdKeyDictionary()
        self._running: str | None = None

    def run_layer(self, name: str, layer: Module, *args: Any, **kwargs: Any) -> Any:
        outer, self._running = self._running, name
        try:
            out = type(layer).forward(layer, *args, **kwargs)
        finally:
            self._running = outer
        self.reached.add(name)
        if isinstance(layer, torch.nn.Linear):
            for each in _tensors(out):
                self._sources[each] = {name}
        return out

    def __torch_function__(
        self, func: Callable[..., Any], types: object, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        op = getattr(func, "__name__", "")
        op = func.__self__.__name__ if op == "__get__" else op  # type: ignore[attr-defined]
        given = _tensors((args, kwargs))
        if op not in UNCHANGED:
            self.read |= {self._owners[id(each)] for each in given if id(each) in self._owners} - {self._running}
        out = func(*args, **kwargs or {})
        if self._running is not None:
            return out
        given = given[:1] if op in _FIRST_ONLY else given
        sources = {name for each in given for name in self._sources.get(each, ())}
        if op in CHOICES or (op == "max" and isinstance(out, tuple)):
            self.routers |= sources
        elif sources and op not in _PRODUCTS and not op.startswith("new_") and not op.endswith("_like"):
            for each in _tensors(args[0] if op == "__setitem__" else out):
                if each.is_floating_point():
                    self._sources[each] = sources
        return out


def watch(model: Module, layers: Mapping[str, Module]) -> Watch:
    seen, twin = Watch(layers), twin_of(model)
    for name, module in twin.named_modules():
        weights = list(module.parameters(recurse=False))
        module._buffers.update({key: each.clone() for key, each in module._buffers.items() if each is not None})
        if name in layers:
            module.forward = partial(seen.run_layer, name, module)
        elif any(weight.itemsize == 1 for weight in weights) and not isinstance(module, torch.nn.Embedding):
            module.forward = partial(_stand_in, module)
    gpus = {weight.device for layer in layers.values() for weight in layer.parameters() if weight.is_cuda}
    with torch.no_grad(), torch.random.fork_rng(gpus), warnings.catch_warnings(action="ignore"):
        _try(twin.eval(), seen)
    return seen


def _try(module: Module, seen: Watch) -> None:
    """A module that wants other inputs than those guessed for it has its parts tried in turn."""
    try:
        _run(module, seen)
    except Exception as error:
        log.debug("%s did not run on guessed inputs: %r", type(module).__name__, error)
        for child in module.children():
            if next(child.children(), None):
                _try(child, seen)


def _run(module: Any, seen: Watch) -> None:
    speaks = hasattr(module, "get_input_embeddings")
    entries = (each for each in module.modules() if isinstance(each, torch.nn.Embedding | torch.nn.Linear))
    entry = module.get_input_embeddings() if speaks else next(entries)
    device = entry.weight.device
    if isinstance(entry, torch.nn.Linear):
        dtype = entry.weight.dtype if entry.weight.itemsize > 1 else torch.bfloat16
        x = torch.randn(1, _TOKENS, entry.in_features, dtype=dtype, device=device)
    else:
        x = torch.arange(_TOKENS, device=device)[None] % len(entry.weight)
    if not speaks:
        with seen:
            module(x)
        return
    decoder = ["decoder_input_ids"] if module.config.is_encoder_decoder else []
    inputs = dict.fromkeys(["input_ids", *decoder], x)
    with seen:
        module(**inputs, use_cache=False)
        with contextlib.suppress(Exception):  # many models take another path to decode, and some want more for it
            cache = module(**inputs, use_cache=True).past_key_values
            module(**dict.fromkeys(inputs, x[:, -1:]), past_key_values=cache)


def _stand_in(layer: Module, x: Tensor, *_: object, **__: object) -> Tensor:
    """For a layer that is fp8 already, whose own kernels may not be installed."""
    return x.new_full((*x.shape[:-1], getattr(layer, "out_features", x.shape[-1])), 0.01)


def _tensors(tree: object) -> list[Tensor]:
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, Tensor)]
