"""transformers loads the e4m3 weights of a ModelOpt checkpoint as plain numbers, and drops their scales."""

from pathlib import Path
from typing import Any, NoReturn

import torch
from torch import Tensor
from torch.nn import Linear, Module, Parameter

from tilebook.client.engines.transformers.checkpoints.saving import name_in_file, savers
from tilebook.client.engines.transformers.takeover import FP8, is_taken, override
from tilebook.client.engines.transformers.weights import holds_fp8_values, widened
from tilebook.kernels.errors import InputError

_Stored = dict[str, Tensor]
"""The scales of one layer by their names, and the first row of its `weight`."""


def restore_scales(model: Module) -> dict[Module, torch.dtype]:
    """Gives such linears their format back, and returns the types that they had. They cannot run until `finish`."""
    outermost = next(iter(savers(model)), None)
    if outermost is None or getattr(outermost, "hf_quantizer", None):
        return {}
    plain = {name: layer for name, layer in outermost.named_modules() if _is_plain(layer)}
    # One row tells, since a trained weight has far more bits.
    if not any(layer.weight[0].any() and holds_fp8_values(layer.weight[0]) for layer in plain.values()):
        return {}
    stored, restored = _stored_layers(outermost.config), {}
    for name, layer in plain.items() if stored else ():
        prefix = name_in_file(outermost, f"{name}.weight").removesuffix("weight")
        if prefix in stored and _is_from(layer, stored[prefix]):
            restored[layer] = stored.pop(prefix) | {"weight": layer.weight}
    if stored or (not restored and _says_modelopt(outermost.config)):
        lost = f"{min(stored)}weight_scale" if stored else "the scales"
        reason = f"transformers has dropped {lost} of its ModelOpt checkpoint, so its results are wrong"
        raise InputError("model", f"{reason}. Only plain linears get them back, from the files that they came from")
    for layer, tensors in restored.items():
        for name, tensor in tensors.items():
            own = tensor.to(layer.weight.device, FP8 if name == "weight" else torch.float32)
            layer.register_parameter(name, Parameter(own, requires_grad=False))
    return {layer: tensors["weight"].dtype for layer, tensors in restored.items()}


def finish(model: Module, restored: dict[Module, torch.dtype]) -> None:
    """Those that no kernel has taken get their true weights, in the types that they had."""
    left = [layer for layer in restored if not is_taken(layer)]
    for layer in left:
        layer._parameters = widened(layer, restored[layer])._parameters
        layer._parameters.pop("input_scale", None)
    for part in savers(model) if left else ():
        override(part, "save_pretrained", _refuse_saving)


def _refuse_saving(*_: object, **__: object) -> NoReturn:
    raise InputError(
        "model", "cannot be saved, since ModelOpt's format has no place for the layers that were left wide"
    )


def _is_plain(layer: Any) -> bool:
    if type(layer) is not Linear or "forward" in vars(layer):
        return False
    weight = layer.weight
    return type(weight.data) is Tensor and weight.itemsize > 1 and not weight.is_meta and weight.numel() > 0


def _says_modelopt(config: Any) -> bool:
    """Older checkpoints say so only in a file of their own."""
    fields = getattr(config, "quantization_config", None)
    return isinstance(fields, dict) and fields.get("quant_method") == "modelopt"


def _is_from(layer: Any, stored: _Stored) -> bool:
    same = "weight" in stored and torch.equal(stored["weight"].float(), layer.weight[:1].float().cpu())
    return same and stored["weight_scale"].numel() in (1, layer.out_features)


def _stored_layers(config: Any) -> dict[str, _Stored]:
    """Those with a `weight_scale` in the files that the model was loaded from, by what their keys begin with."""
    from safetensors import safe_open
    from transformers.utils.hub import cached_file

    if not config.name_or_path:
        return {}
    revision = getattr(config, "_commit_hash", None)
    try:
        found = cached_file(config.name_or_path, "config.json", revision=revision, local_files_only=True)
    except OSError:
        return {}
    layers: dict[str, _Stored] = {}
    for path in sorted(Path(str(found)).parent.glob("*.safetensors")):
        with safe_open(path, "pt") as file:
            for key in file.offset_keys():
                if name := next(filter(key.endswith, ("weight_scale", "input_scale")), None):
                    layers.setdefault(key.removesuffix(name), {})[name] = file.get_tensor(key)
                elif key.endswith(".weight") and (weight := file.get_slice(key)).get_dtype() == "F8_E4M3":
                    layers.setdefault(key.removesuffix("weight"), {})["weight"] = weight[:1]
    return {prefix: tensors for prefix, tensors in layers.items() if "weight_scale" in tensors}
