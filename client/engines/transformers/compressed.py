"""compressed-tensors wraps each linear's forward, and dequantises all their weights as the model first runs."""

from typing import Any

from torch.nn import Module

from tilebook.client.engines.transformers.saving import checked_options
from tilebook.client.engines.transformers.takeover import is_taken, override, twin_of


def unsupported_reason(layer: Module) -> str | None:
    """Why our kernels would not compute what the layer's scheme says, if it has one."""
    scheme = getattr(layer, "quantization_scheme", None)
    if scheme is None or is_taken(layer):
        return None
    if not all(map(_is_fp8, (scheme.weights, scheme.input_activations))) or scheme.output_activations:
        return "its scheme is not fp8 for its weights and inputs alone"
    if not is_compressed(layer):
        return "compressed-tensors has dequantized its weights, as it does when the model first runs"
    if scheme.weights.strategy not in ("tensor", "channel", "block"):
        return f"its weights have a scale for each {scheme.weights.strategy}"
    return None


def keep_taken_layers(model: Module) -> None:
    """Dequantises the other layers at once, in place of the hook that would dequantise all, and wrap every module."""
    for part in [part for part in model.modules() if hasattr(part, "ct_decompress_hook")]:
        if any(map(is_taken, part.modules())):
            from compressed_tensors.compressors import decompress_module

            vars(part).pop("ct_decompress_hook").remove()
            for layer in part.modules():
                if is_compressed(layer) and not is_taken(layer):
                    decompress_module(layer)
            override(part, "save_pretrained", _save)


def _save(model: Any, *args: Any, **kwargs: Any) -> Any:
    """The config says that every layer of a scheme is compressed, so those of a twin are."""
    from compressed_tensors.compressors import compress_module

    twin = twin_of(model)
    for layer in twin.modules():
        if getattr(layer, "quantization_status", None) == "decompressed":
            compress_module(layer)
    return type(model).save_pretrained(twin, **checked_options(model, args, kwargs))


def is_compressed(layer: Module) -> bool:
    return getattr(layer, "quantization_status", None) == "compressed"


def _is_fp8(arguments: Any) -> bool:
    return bool(arguments and (arguments.type, arguments.num_bits, arguments.symmetric) == ("float", 8, True))
