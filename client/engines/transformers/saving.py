"""Makes `save_pretrained` write a quantised model as an ordinary block-fp8 checkpoint, or in the format it came in."""

import copy
import inspect
import re
from typing import Any

import torch
from torch.nn import Module

from tilebook.client.engines.transformers import experts, loading
from tilebook.client.engines.transformers.takeover import FP8, is_taken, override, twin_of
from tilebook.client.engines.transformers.weights import SCALES, dequantized, scaled_names
from tilebook.kernels.errors import InputError
from tilebook.kernels.sizes import SCALE_BLOCK
from tilebook.tuner.ops.eligibility import unsupported_block_reason

_FORMAT = {"quant_method": "fp8", "fmt": "e4m3", "activation_scheme": "dynamic"}
_OTHER_FORM = "is not in this quantised model's form: load it, and save without it"
_MIXED = "the model is already quantised in another format"


def mixing_reason(model: Module) -> str | None:
    """Why no checkpoint could hold block-fp8 layers beside those that the model has, or None."""
    if any(hasattr(layer, "weight_scale") for layer in model.modules() if isinstance(layer, torch.nn.Linear)):
        return _MIXED
    for part in savers(model):
        given = quantization(part)
        same = given.get("quant_method") == "fp8" and given.get("activation_scheme") != "static"
        if given and (not same or unsupported_block_reason(given.get("weight_block_size"))):
            return _MIXED
    return None


def save_as_fp8(model: Module) -> None:
    for part in savers(model):
        override(part, "save_pretrained", _save)


def guard(model: Module) -> None:
    """For those that are saved in the format that they came in."""
    for part in savers(model):
        if "save_pretrained" not in vars(part):
            override(part, "save_pretrained", _save_as_loaded)


def savers(model: Module) -> list[Any]:
    """The models of transformers within it, the outermost first."""
    return [part for part in model.modules() if hasattr(type(part), "save_pretrained") and hasattr(part, "config")]


def checked_options(model: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    """Those of `save_pretrained`, by name. The config that it writes must be true of a state that it is given."""
    options = dict(zip([*inspect.signature(type(model).save_pretrained).parameters][1:], args, strict=False)) | kwargs
    if (state := options.get("state_dict")) is not None:
        for key, own in model.state_dict().items():
            expected = own.dtype == FP8 or key.endswith((SCALES, "_scale"))
            if expected and (key not in state or (state[key].shape, state[key].dtype) != (own.shape, own.dtype)):
                raise InputError("state_dict", _OTHER_FORM)
        loading.check(model, dict(state))
    return options


def quantization(model: Any) -> dict[str, Any]:
    return dict(getattr(model.config, "quantization_config", None) or {})


def _save_as_loaded(model: Any, *args: Any, **kwargs: Any) -> Any:
    twin, steps = twin_of(model), getattr(model, "_weight_conversions", None)
    twin._weight_conversions = _conversions(model) if steps is None else _keeping_shapes(steps)
    return type(model).save_pretrained(twin, **checked_options(model, args, kwargs))


def _save(model: Any, *args: Any, **kwargs: Any) -> Any:
    """Saves a twin, since other models may share this one's config."""
    twin, options = twin_of(model), checked_options(model, args, kwargs)
    twin.config, twin.hf_quantizer = copy.deepcopy(model.config), None
    twin._weight_conversions = _conversions(model)
    if (state := options.pop("state_dict", None)) is not None:
        _put(twin, state)
    never = _splits_weights(model) or _has_other_scales(twin)
    ours = {name: layer for name, layer in twin.named_modules() if is_taken(model.get_submodule(name))}
    ours = {name: layer for name, layer in ours.items() if scaled_names(layer)}
    unreadable = {_group(name, layer) for name, layer in ours.items() if never or not _loads_as_fp8(twin, name, layer)}
    for name, layer in ours.items():
        if _group(name, layer) in unreadable:
            twin.set_submodule(name, dequantized(layer, model.dtype))
    vars(twin.config).pop("quantization_config", None)
    if any(map(scaled_names, twin.modules())):
        fields = {"scale_fmt": "float"} | quantization(model) | _FORMAT
        twin.config.quantization_config = fields | _description(twin, options)
    return type(model).save_pretrained(twin, **options)


def _group(name: str, layer: Module) -> tuple[str, int | None]:
    """Linears side by side on one input share a format, since vLLM may fuse them."""
    return name.rpartition(".")[0], getattr(layer, "in_features", None)


def _splits_weights(model: Any) -> bool:
    """transformers can dequantise no checkpoint of a model that splits a weight as it loads."""
    from transformers.conversion_mapping import get_model_conversion_mapping

    steps = [step for step in get_model_conversion_mapping(model) if hasattr(step, "operations")]
    return any(len(step.target_patterns) > 1 and step.source_patterns[0].endswith(".weight") for step in steps)


def _has_other_scales(model: Any) -> bool:
    """In an fp8 checkpoint, transformers takes any `.scale` for a weight's, unless the model has that very key."""
    own = {key: tensor for key, tensor in model.state_dict().items() if not key.endswith(SCALES)}
    return any(".scale" in key and key not in own for key in _as_saved(model, _on_meta(own)))


def _conversions(model: Any) -> list[Any]:
    """The steps from the file's names and layouts to the model's, which saving takes backwards."""
    from transformers.conversion_mapping import get_model_conversion_mapping
    from transformers.core_model_loading import PrefixChange
    from transformers.integrations.finegrained_fp8 import Fp8Dequantize

    steps = getattr(model, "_weight_conversions", None)
    # To take a dequantising step backwards would quantise every weight, ours for a second time.
    if steps is None or any(isinstance(op, Fp8Dequantize) for step in steps for op in getattr(step, "operations", ())):
        defaults = get_model_conversion_mapping(model, add_legacy=False)
        steps = [step for step in defaults if not isinstance(step, PrefixChange)]
    steps = _keeping_shapes(steps)
    return [*steps, *filter(None, map(_for_scales, steps))]


def _keeping_shapes(steps: list[Any]) -> list[Any]:
    from transformers.core_model_loading import MergeModulelist

    steps = [copy.copy(step) for step in steps]
    for step in steps:
        if hasattr(step, "operations"):
            step.operations = [_Unstack(op) if isinstance(op, MergeModulelist) else op for op in step.operations]
    return steps


def _for_scales(step: Any) -> Any:
    """The same step for the scales of its weights. Before transformers' steps had `copy`, they also took those."""
    if not (hasattr(step, "operations") and hasattr(step, "copy")):
        return None
    sources, targets = step._original_source_patterns, step._original_target_patterns
    if not all(source.endswith(".weight") for source in sources):
        return None
    return step.copy(*([name + SCALES for name in names] for names in (sources, targets)), operations=step.operations)


class _Unstack:
    """Splits a stack of experts. transformers' own step drops every dimension of size 1, and scales may have those."""

    def __init__(self, stack: Any) -> None:
        self.split = stack.reverse_op

    @property
    def reverse_op(self) -> "_Unstack":
        return self

    def convert(self, stacks: dict[str, Any], *args: Any, **kwargs: Any) -> dict[str, torch.Tensor]:
        first = next(iter(stacks.values()))
        shape = list((first[0] if isinstance(first, list) else first).shape)
        del shape[self.split.dim]
        parts = self.split.convert(stacks, *args, **kwargs)
        return {key: part if part.dim() == len(shape) else part.reshape(shape) for key, part in parts.items()}


def _put(twin: Module, state: dict[str, torch.Tensor]) -> None:
    """Gives the twin the caller's tensors in place of the model's."""
    own = twin.state_dict()
    forms = [{key: (each.shape, each.itemsize == 1) for key, each in tensors.items()} for tensors in (state, own)]
    if forms[0] != forms[1]:
        raise InputError("state_dict", _OTHER_FORM)
    for key, tensor in state.items():
        path, _, name = key.rpartition(".")
        layer: Any = twin.get_submodule(path)
        (layer._parameters if name in layer._parameters else layer._buffers)[name] = tensor


def _description(model: Any, options: dict[str, Any]) -> dict[str, Any]:
    """Lists the bf16 layers twice: transformers reads patterns over its modules, and vLLM the names in the file."""
    layers = {name: layer for name, layer in model.named_modules(remove_duplicate=False) if _is_converted(name, layer)}
    fp8 = [name for name, layer in layers.items() if scaled_names(layer)]
    bf16 = [name for name, layer in layers.items() if not scaled_names(layer)]
    # A plain name also matches every layer that begins or ends with it, as `mlp.gate` does `mlp.gate_proj`.
    patterns = [name + "$" * any(re.match(name, each) or each.endswith(name) for each in fp8) for name in bf16]
    state = _on_meta(model.state_dict())
    state = _as_saved(model, state) if options.get("save_original_format", True) else state
    matrices = (key for key, tensor in state.items() if tensor.dim() > 1 and tensor.dtype != FP8)
    ignored = sorted({key.rpartition(".")[0] for key in matrices if not key.endswith(SCALES)})
    return {"weight_block_size": [SCALE_BLOCK] * 2, "modules_to_not_convert": patterns, "ignored_layers": ignored}


def _is_converted(name: str, layer: Module) -> bool:
    """Whether transformers would put an fp8 module in its place, unless told not to."""
    return isinstance(layer, torch.nn.Linear) or name.endswith(".experts")


def _loads_as_fp8(model: Any, name: str, layer: Any) -> bool:
    """Whether transformers can read the layer back. It cannot if the file splits, joins or reorders its blocks."""
    from transformers.integrations.finegrained_fp8 import FP8Experts
    from transformers.quantizers.quantizers_utils import should_convert_module

    if not _is_converted(name, layer) or not should_convert_module(name, list(model._keep_in_fp32_modules or ())):
        return False
    own = _on_meta({key + end: getattr(layer, key + end) for key in scaled_names(layer) for end in ("", SCALES)})
    # To dequantise, it divides the rows evenly among the scales.
    if any(own[key].dtype != FP8 or own[key].shape[-2] % own[key + SCALES].shape[-2] for key in scaled_names(layer)):
        return False
    try:
        saved = _as_saved(model, {f"{name}.{key}": tensor for key, tensor in own.items()})
        if isinstance(layer, torch.nn.Linear):
            whole = {id(each) for each in saved.values()} == {id(each) for each in own.values()}
        else:
            with torch.device("meta"):
                rebuilt = FP8Experts(layer.config, (SCALE_BLOCK, SCALE_BLOCK))
            whole = all(getattr(rebuilt, key).shape == tensor.shape for key, tensor in own.items())
            whole &= not experts.difference(rebuilt)
    except (AttributeError, IndexError, KeyError, RuntimeError, TypeError, ValueError):
        return False  # the model's conversions, or its config, are not made for fp8
    weights = {key for key, tensor in saved.items() if key.endswith(".weight") and tensor.dim() == 2}
    return whole and saved.keys() == weights | {key + SCALES for key in weights}


def _on_meta(state: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    return {key: torch.empty_like(tensor, device="meta") for key, tensor in state.items()}


def _as_saved(model: Any, state: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    from transformers.core_model_loading import revert_weight_conversion

    saved: dict[str, torch.Tensor] = revert_weight_conversion(model, state)
    return saved
