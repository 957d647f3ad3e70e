"""A `quantization_config`, in the schemas of fp8 checkpoints, compressed-tensors, ModelOpt and others."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from tilebook.tuner.plans.formats.format import (
    BF16,
    BLOCK,
    MXFP4,
    MXFP8,
    NVFP4,
    PER_CHANNEL,
    PER_TENSOR,
    WEIGHT_ONLY,
    Format,
    fp8_blocks,
)
from tilebook.tuner.plans.formats.names import Budget, Names
from tilebook.tuner.plans.reading.fields import Fields, unreadable

_IGNORE_LISTS = ("modules_to_not_convert", "ignored_layers", "ignore", "exclude_modules", "exclude")
_MODELOPT = {
    "FP8": PER_TENSOR._replace(static=True),
    "FP8_PER_CHANNEL_PER_TOKEN": PER_CHANNEL,
    "FP8_PB_WO": BLOCK,
    "MXFP8": MXFP8,
    "NVFP4": NVFP4,
}
_NVFP4_GROUP = 16
_MAX_RULES = 64

_Rules = list[tuple[list[str], Format]]


@dataclass(frozen=True)
class Checkpoint:
    linears: Format
    experts: Format
    rules: Sequence[tuple[Names, Format]] = ()
    """The first that names a module wins."""

    def format_of(self, layer: int, modules: tuple[str, ...], *, routed: bool) -> Format:
        named = (format for names, format in self.rules if names.match(layer, modules))
        return next(named, self.experts if routed else self.linears)


def read_checkpoint(sections: Sequence[Fields]) -> Checkpoint | None:
    """`sections` lead from the whole config to the text model's. None if it has no quantisation."""
    found = (section.section("quantization_config", "compression_config") for section in sections)
    fields = next((each for each in found if each and each.switched_on), None)
    if fields is None:
        return None
    fields = fields.section("quantization") or fields  # as in hf_quant_config.json
    method = (fields.text("quant_method") or "").lower().replace("_", "-")
    rules: _Rules = []
    if fields.find("quant_algo"):
        linears, rules = _modelopt(fields)
    elif fields.find("config_groups"):
        linears, rules = _compressed_tensors(fields)
    elif method == "fp8":
        linears = _fp8(fields)
    elif method:
        linears = _other(method, fields)
    elif fields.find("kv_cache_quant_algo"):
        return None
    else:
        raise unreadable("its quantization_config has no quant_method; add it, or choose a format with --format")
    experts = _experts(method, fields, sections[-1]) or linears
    if len(rules) > _MAX_RULES:
        raise unreadable(f"its quantization_config has over {_MAX_RULES} groups of modules")
    budget = Budget()
    rules.insert(0, (fields.texts(*_IGNORE_LISTS), BF16))
    return Checkpoint(linears, experts, [(Names(names, budget), format) for names, format in rules if names])


def _fp8(fields: Fields) -> Format:
    static = fields.text("activation_scheme") == "static"
    return _blocks(fields, "weight_block_size") or PER_TENSOR._replace(static=static)


def _blocks(fields: Fields, name: str) -> Format | None:
    if not fields.find(name):
        return None
    if not fields.is_list(name) or fields.length(name) != 2:
        raise unreadable(f"{name} must be a list of two whole numbers")
    return fp8_blocks(*fields.sizes(name))


def _other(method: str, fields: Fields) -> Format:
    if method in ("awq", "gptq", "auto-round"):
        bits = fields.optional_size("bits", "w_bit", limit=16) or 4
        return Format(f"int{bits}", bits)
    # gpt-oss's method, like w4afp8, is for the experts alone.
    known = {"mxfp4": BF16, "w4afp8": BLOCK, "mxfp8": MXFP8, "fbgemm-fp8": PER_CHANNEL}
    return known.get(method) or _unknown(method)


def _unknown(name: str) -> Format:
    return Format(re.sub(r"[^a-z0-9]+", "-", name[:40].lower()), 4 if "4" in name else 8)


def _experts(method: str, fields: Fields, model: Fields) -> Format | None:
    """Their format, if a field sets it apart from the linears'."""
    if method in ("mxfp4", "w4afp8"):
        return MXFP4 if method == "mxfp4" else Format("int4", 4)
    if algorithm := fields.text("moe_quant_algo"):
        return _algorithm(algorithm)
    # vLLM takes DeepSeek-V4's for 4 bits unless it is told otherwise.
    default = "fp4" if model.text("model_type") == "deepseek_v4" else None
    stored = fields.text("store_dtype", "expert_dtype") or model.text("expert_dtype") or default
    return MXFP4 if method == "fp8" and stored in ("fp4", "mxfp4") else None


def _modelopt(fields: Fields) -> tuple[Format, _Rules]:
    if (algorithm := fields.needed_text("quant_algo")).upper() != "MIXED_PRECISION":
        return _algorithm(algorithm), []
    by_format: dict[Format, list[str]] = {}
    for name, layer in fields.members("quantized_layers").items():
        by_format.setdefault(_algorithm(layer.needed_text("quant_algo")), []).append(name)
    return BF16, [(names, format) for format, names in by_format.items()]


def _algorithm(name: str) -> Format:
    return _MODELOPT.get(name.upper()) or _unknown(name)


def _compressed_tensors(fields: Fields) -> tuple[Format, _Rules]:
    """A group that names a module wins over one that targets every `Linear`."""
    groups = [(group.texts("targets"), _scheme(group)) for group in fields.members("config_groups").values()]
    linears = next((format for targets, format in groups if "Linear" in targets), BF16)
    return linears, [([name for name in targets if name != "Linear"], format) for targets, format in groups]


def _scheme(group: Fields) -> Format:
    weights, inputs = group.section("weights"), group.section("input_activations")
    if weights is None:
        return BF16
    bits, strategy = weights.size("num_bits", limit=16), weights.text("strategy")
    if weights.text("type") != "float":
        return Format(f"int{bits}", bits)
    if bits != 8:
        return NVFP4 if weights.optional_size("group_size") == _NVFP4_GROUP else Format(f"mxfp{bits}", bits)
    if inputs is None:
        return WEIGHT_ONLY
    if strategy == "block":
        return _blocks(weights, "block_structure") or BLOCK
    if weights.optional_size("group_size") if strategy is None else strategy not in ("tensor", "channel"):
        return MXFP8
    return (PER_CHANNEL if strategy == "channel" else PER_TENSOR)._replace(static=not inputs.is_on("dynamic"))
