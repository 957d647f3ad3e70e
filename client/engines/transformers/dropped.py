"""transformers drops the tensors that it has no place for, and loads e4m3 weights as plain numbers without them.

It does so to all of a ModelOpt checkpoint, and to any layer that `modules_to_not_convert` matches by mistake. A plain
linear gets its scales back. Any other such model is wrong, and is refused.
"""

import contextlib
import copy
import functools
import re
from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn

import torch
from torch import Tensor
from torch.nn import Linear, Module, ModuleList, Parameter

from tilebook.client.engines.transformers import experts, saving, weights
from tilebook.client.engines.transformers.checkpoint_files import Stored, locate, stored_tensors
from tilebook.client.engines.transformers.scales import INPUT_SCALES, checked_scales, holds_values_of, is_unscaled
from tilebook.client.engines.transformers.takeover import FP8, has_values, is_taken, override
from tilebook.kernels.errors import InputError
from tilebook.kernels.formats import FP8_BLOCK
from tilebook.kernels.sizes import SCALE_BLOCK

# Scales of activations and of the KV cache, which then stay more exact, and constants that older models stored.
_UNNEEDED = (
    r"(\b[kvq]|\bkv|\bprob|input|output|activation)_scale$",
    r"\b(inv_freq|position_ids|num_batches_tracked|masked_bias|causal_mask|(attn|attention)\.bias)$",
)
# What the formats keep beside a quantised weight, or in its place.
_OF_A_FORMAT = re.compile(r"weight[_.]|proj_(blocks|scale)|\b(scales?|qscale_\w+|qweight|qzeros|g_idx|SCB)$")
_QUANTIZED = {"F8_E4M3": FP8, "F8_E5M2": torch.float8_e5m2, "I8": torch.int8, "U8": torch.uint8, "I32": torch.int32}

_Tensors = dict[str, list[Stored]]


class Lost(NamedTuple):
    """What a plain linear needs to be the file's, and the type that it has until then."""

    scales: dict[str, Tensor]
    block_size: tuple[int, int] | None
    dtype: torch.dtype


def find(model: Module) -> dict[Module, Lost]:
    """It changes nothing."""
    if not hasattr(type(model), "base_model_prefix"):  # the models of transformers lie further in
        return {layer: each for child in model.children() for layer, each in find(child).items()}
    lost = _compare_with_files(model)
    for name, layer in model.named_modules():  # the files may be gone, or be those of another revision
        own = (each for each in layer.parameters(recurse=False) if each.dim() > 1 and each.itemsize > 1)
        if layer not in lost and any(has_values(weight) and is_unscaled(weight) for weight in own):
            _refuse(model, "the scales", f"{name} can get them back only from the files that it came from")
    return lost


def restore(lost: dict[Module, Lost]) -> None:
    """Gives the linears their format back. They cannot run until `finish`."""
    layer: Any
    for layer, each in lost.items():
        for name, tensor in (each.scales | {"weight": layer.weight.to(FP8)}).items():
            layer.register_parameter(name, Parameter(tensor.to(layer.weight.device), requires_grad=False))
        layer.block_size = each.block_size


def finish(model: Module, lost: dict[Module, Lost]) -> None:
    """Those that no kernel has taken get their true weights, in the types that they had."""
    left = [layer for layer in lost if not is_taken(layer)]
    for layer in left:
        tensors = weights.dequantized(layer, lost[layer].dtype)._parameters
        layer._parameters = {name: tensor for name, tensor in tensors.items() if name not in INPUT_SCALES}
    if any(each.block_size for each in lost.values()) and not saving.mixing_reason(model):
        saving.save_as_fp8(model)  # which lists the bf16 layers anew
    elif left:
        for part in saving.savers(model):
            override(part, "save_pretrained", _refuse_saving)


def _compare_with_files(model: Any) -> dict[Module, Lost]:
    quantizer, config = getattr(model, "hf_quantizer", None), saving.quantization(model)
    if quantizer and config.get("quant_method") not in ("fp8", "compressed-tensors"):
        return {}  # it has read its tensors in its own way, and we take none of its layers
    unneeded = re.compile("|".join([*_UNNEEDED, *(model._keys_to_ignore_on_load_unexpected or ())]))
    lists = [each for each in model.modules() if isinstance(each, ModuleList)]
    in_blocks = {part for each in lists for block in each for part in block.modules()}
    rebuilt = functools.cache(functools.partial(_rebuilt, model))
    lost, refused = {}, []
    for layer, stored in stored_tensors(model).items():
        # Outside its blocks and layers, a file may hold whole parts that this model does without, such as a head.
        if layer in weights.adopted or (layer not in in_blocks and layer._modules):
            continue
        if quantizer and quantizer.pre_quantized:
            _check_loaded_scales(layer, stored, config)
        dropped = [
            name for name, (each, *_) in stored.items() if not any(map(unneeded.search, (each.key, each.target)))
        ]
        dropped = [name for name in dropped if _is_dropped(layer, name, stored[name], rebuilt)]
        if dropped and _is_dequantized(layer, stored, config):
            dropped = [name for name in dropped if not _OF_A_FORMAT.search(name)]
        if dropped in (["weight_scale"], ["weight_scale_inv"]) and (own := _read(layer, stored, dropped[0], config)):
            lost[layer] = own._replace(dtype=own.dtype if own.dtype.itemsize > 1 else model.dtype)
        else:
            refused += [each.key for name in dropped for each in stored[name]]
    if refused:
        _refuse(model, min(refused), "Only the scales of plain linears can be read back")
    return lost


def _check_loaded_scales(layer: Module, stored: _Tensors, config: dict[str, Any]) -> None:
    """transformers makes up those that the file lacks, and rounds the others if the config says ue8m0."""
    for name in weights.all_scales(layer) if stored.keys() & weights.scaled_names(layer) else ():
        if name not in stored:
            key = min(each[0].key for each in stored.values())
            raise InputError("model", f"its checkpoint has {key} without the {name} that its config calls for")
        for each in stored[name] if config.get("scale_fmt") == "ue8m0" else ():
            checked_scales(each.key, each.read(), ue8m0=True)


def _is_dropped(layer: Module, name: str, stored: list[Stored], rebuilt: Callable[[], Module]) -> bool:
    if getattr(layer, name, None) is not None:
        return False
    if name.endswith(("bias", "zero_point")) and not any(each.read().float().any() for each in stored):
        return False
    if experts.matches(layer):  # transformers itself replaces these, for fp8
        return True
    # What the model's class has a place for was loaded, though the caller has since replaced its module.
    owner, rest = locate(rebuilt(), stored[0].target)
    return rest == name and isinstance(layer, type(owner)) and getattr(owner, name, None) is None


def _rebuilt(model: Any) -> Any:
    with contextlib.suppress(TypeError), torch.device("meta"):  # a class of the caller's may want more than a config
        return type(model)(copy.deepcopy(model.config))
    return model


def _is_dequantized(layer: Module, stored: _Tensors, config: dict[str, Any]) -> bool:
    """Whether the file's quantised weights have become true ones, which uses up their scales."""
    dtypes = {_QUANTIZED[each.dtype] for parts in stored.values() for each in parts if each.dtype in _QUANTIZED}
    own = [weight for weight in layer.parameters(recurse=False) if weight.dim() > 1]
    if not dtypes or not own or any(weight.itemsize == 1 for weight in own):
        return False
    if not all(map(has_values, own)):
        return not config  # transformers removes it as it dequantises
    return not any(holds_values_of(dtype, weight) for weight in own for dtype in dtypes)


def _read(layer: Any, stored: _Tensors, name: str, config: dict[str, Any]) -> Lost | None:
    """If the layer is a plain linear that holds the file's e4m3 values, and its scales have a form that we know."""
    if type(layer) is not Linear or "forward" in vars(layer) or not has_values(layer.weight) or "weight" not in stored:
        return None
    (n, k), weight = layer.weight.shape, stored["weight"][0]
    in_file, row = weight.file.get_slice(weight.key), int(layer.weight.bfloat16().abs().amax(1).argmax())
    if (weight.dtype, in_file.get_shape()) != ("F8_E4M3", [n, k]):
        return None
    if not torch.equal(in_file[row].float(), layer.weight[row].float().cpu()):
        return None
    found = {own: stored[own][0] for own in (name, *INPUT_SCALES) if own in stored}
    ue8m0 = config.get("scale_fmt") == "ue8m0"
    scales = {own: checked_scales(each.key, each.read(), ue8m0=ue8m0) for own, each in found.items()}
    ours = FP8_BLOCK.scale_block
    block = config.get("weight_block_size", ours if name.endswith("_inv") and scales[name].dim() == 2 else None)
    if not block and scales[name].shape in ((), (1,), (1, 1), (n,), (n, 1)):
        return Lost(scales, None, layer.weight.dtype)
    by_blocks = (not block or tuple(block) == ours) and scales[name].shape == (-(-n // SCALE_BLOCK), k / SCALE_BLOCK)
    return Lost(scales, ours, layer.weight.dtype) if by_blocks else None


def _refuse(model: Module, what: str, why: str) -> NoReturn:
    maker = "ModelOpt " if saving.quantization(model).get("quant_method") == "modelopt" else ""
    reason = f"transformers has dropped {what} of its {maker}checkpoint, so its results are wrong"
    raise InputError("model", f"{reason}. {why}")


def _refuse_saving(*_: object, **__: object) -> NoReturn:
    raise InputError("model", "cannot be saved, since its format has no place for the layers that were left in bf16")
