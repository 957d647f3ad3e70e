"""A reader for each `quant_method`, which follows that method's config class in vLLM."""

import re
from typing import NamedTuple

from tilebook.kernels.formats import FP8_BLOCK, FP8_PER_CHANNEL, FP8_PER_TENSOR, WeightFormat, fp8_blocks
from tilebook.kernels.sizes import SCALE_BLOCK
from tilebook.tuner.plans.formats.names import Syntax
from tilebook.tuner.plans.formats.quantization import BF16, MXFP4, MXFP8, NVFP4, WEIGHT_ONLY, Quantization
from tilebook.tuner.plans.reading.fields import Fields, unreadable


class Scheme(NamedTuple):
    """What a module gets, by its kind."""

    linears: Quantization
    experts: Quantization


class Rule(NamedTuple):
    names: list[str]
    syntax: Syntax
    scheme: Scheme


def _for_all(format: WeightFormat, *, static: bool = False, known: bool = True) -> Scheme:
    quantization = Quantization(format, static=static, known=known)
    return Scheme(quantization, quantization)


UNQUANTISED = _for_all(BF16)
_Rules = tuple[Scheme, list[Rule]]
"""The default, and the exceptions to it."""

_EXACT = Syntax()
_LOOSE = Syntax(expressions=True, wildcards=True, substrings=True, whole_words=True)
_FIRST_EXPERT = "0.gate_proj", "0.up_proj", "0.down_proj"
_STATIC = _for_all(FP8_PER_TENSOR, static=True)
_NVFP4_GROUP = 16
# vLLM has no linear for FP8_BLOCK_SCALES, and no experts for a scale for each channel.
_MODELOPT = {
    "FP8": _STATIC,
    "FP8_PER_CHANNEL_PER_TOKEN": Scheme(Quantization(FP8_PER_CHANNEL), UNQUANTISED.experts),
    "FP8_PB_WO": Scheme(Quantization(FP8_BLOCK, padded_to=SCALE_BLOCK), Quantization(FP8_BLOCK)),
    "FP8_BLOCK_SCALES": Scheme(Quantization(WeightFormat("fp8-block-scales", 8), known=False), Quantization(FP8_BLOCK)),
    "W8A16_FP8": _for_all(WEIGHT_ONLY),
    "MXFP8": _for_all(MXFP8),
    "NVFP4": _for_all(NVFP4),
}


def fp8(method: str, fields: Fields, model: Fields, model_type: str, engine: str) -> _Rules:
    """And the methods that share its list of ignored layers."""
    static, blocks = fields.text("activation_scheme") == "static", _blocks(fields, "weight_block_size")
    linears = experts = Quantization(blocks or FP8_PER_TENSOR, static=static and not blocks)
    if method == "fbgemm-fp8":
        linears, experts = Quantization(FP8_PER_CHANNEL, bounded=True), UNQUANTISED.experts
    elif method == "w4afp8":
        linears, experts = Quantization(blocks or FP8_BLOCK), Quantization(_integers(4))
    elif model_type == "deepseek_v4" and model.text("expert_dtype") != "fp8":
        experts = Quantization(NVFP4 if (fields.text("moe_quant_algo") or "").upper() == "NVFP4" else MXFP4)
    elif fields.text("store_dtype", "expert_dtype") == "mxfp4":
        experts = Quantization(MXFP4)
    ignored = fields.texts("ignored_layers") or fields.texts("modules_to_not_convert")
    exact = engine == "vllm" and not model_type.startswith(("glm5_next", "bailing_hybrid"))
    return Scheme(linears, experts), [Rule(ignored, _EXACT if exact else _LOOSE, UNQUANTISED)]


def modelopt(fields: Fields) -> _Rules:
    fields = fields.section("quantization") or fields
    if not fields.find("quant_algo"):
        raise _incomplete("quant_algo")
    excluded = fields.texts(fields.find("ignore") or "exclude_modules")
    rules = [Rule(excluded, Syntax(wildcards=True, substrings=True), UNQUANTISED)]
    if (algorithm := fields.needed_text("quant_algo")).upper() != "MIXED_PRECISION":
        linears = _algorithm(algorithm).linears
        # vLLM builds the experts of any such fp8 checkpoint with a scale for each tensor.
        return Scheme(linears, _STATIC.experts if linears.format.scale_block else linears), rules
    by_algorithm: dict[str, list[str]] = {}
    for name, layer in fields.members("quantized_layers").items():
        by_algorithm.setdefault(layer.needed_text("quant_algo").upper(), []).append(name)
    if not by_algorithm:
        raise _incomplete("quantized_layers")
    return UNQUANTISED, [*rules, *(Rule(names, _EXACT, _algorithm(each)) for each, names in by_algorithm.items())]


def _incomplete(field: str) -> Exception:
    return unreadable(f"its quantization_config has no {field}; give the checkpoint's hf_quant_config.json too")


def _algorithm(name: str) -> Scheme:
    return _MODELOPT.get(name.upper()) or _unknown(name)


def compressed_tensors(fields: Fields) -> _Rules:
    """A group that names a module wins over one that targets its class."""
    groups = [(group.texts("targets"), _group_scheme(group)) for group in fields.members("config_groups").values()]
    by_target = {target: scheme for targets, scheme in groups for target in targets}
    default = by_target.get("Linear", UNQUANTISED)
    ignored = Syntax(expressions=True, expert_parts=_FIRST_EXPERT)
    targeted = ignored._replace(expert_parts=(*_FIRST_EXPERT, "gate_up_proj"))
    rules = [Rule(fields.texts("ignore"), ignored, UNQUANTISED)]
    rules += (Rule(targets, targeted, scheme) for targets, scheme in groups)
    return Scheme(default.linears, by_target.get("RoutedExperts", default).experts), rules


def _group_scheme(group: Fields) -> Scheme:
    format, inputs = _group_format(group), group.section("input_activations")
    return _for_all(format, static=format.rowwise and inputs is not None and not inputs.is_on("dynamic"))


def _group_format(group: Fields) -> WeightFormat:
    weights, inputs = group.section("weights"), group.section("input_activations")
    if weights is None:
        return BF16
    bits, strategy = weights.size("num_bits", limit=16), weights.text("strategy")
    if weights.text("type") != "float":
        return _integers(bits)
    if bits != 8:
        return NVFP4 if weights.optional_size("group_size") == _NVFP4_GROUP else WeightFormat(f"mxfp{bits}", bits)
    if inputs is None or inputs.text("type") != "float":
        return WEIGHT_ONLY
    if strategy == "block":
        return _blocks(weights, "block_structure") or FP8_BLOCK
    if weights.optional_size("group_size") if strategy is None else strategy not in ("tensor", "channel"):
        return MXFP8
    return FP8_PER_CHANNEL if strategy == "channel" else FP8_PER_TENSOR


def quark(fields: Fields) -> _Rules:
    if (default := fields.section("global_quant_config")) is None:
        raise unreadable("its Quark quantization_config has no global_quant_config")
    by_scheme: dict[Scheme, list[str]] = {}
    for name, layer in fields.members("layer_quant_config").items():
        by_scheme.setdefault(_quark_scheme(layer), []).append(name)
    rules = [Rule(fields.texts("exclude"), Syntax(expressions=True), UNQUANTISED)]
    rules += (Rule(names, Syntax(wildcards=True), scheme) for scheme, names in by_scheme.items())
    return _quark_scheme(default), rules


def _quark_scheme(fields: Fields) -> Scheme:
    stages, inputs = fields.sections("weight"), next(iter(fields.sections("input_tensors")), None)
    if not stages:
        return UNQUANTISED
    weights = stages[0]
    dtype, scales = weights.needed_text("dtype"), weights.text("qscheme")
    if len(stages) > 1:  # its scales, or its fp8, are quantised in turn
        return _for_all(NVFP4 if dtype == "fp4" else _integers(4))
    if dtype != "fp8_e4m3":
        return _for_all(MXFP4) if dtype == "fp4" else _unknown(dtype)
    if inputs is None or inputs.text("dtype") != dtype:
        return _for_all(WEIGHT_ONLY)
    if scales not in ("per_tensor", "per_channel"):
        return _for_all(_blocks(weights, "block_size") or MXFP8)
    format = FP8_PER_CHANNEL if scales == "per_channel" else FP8_PER_TENSOR
    if (static := not inputs.is_on("is_dynamic")) or inputs.text("qscheme") == "per_channel":
        return _for_all(format, static=static)
    reason = "its input has neither a static scale nor one for each token"
    return Scheme(Quantization(format, unsupported_reason=reason), Quantization(format))


def other(method: str, fields: Fields) -> _Rules:
    """We take no layer of these, so their lists bear only on the names of the formats."""
    if "fp8" in (packing := fields.text("packing_format") or ""):
        scheme = _unknown(packing)
    elif method in ("awq", "gptq", "auto-round"):
        scheme = _for_all(_integers(fields.optional_size("bits", "w_bit", limit=16) or 4))
    else:
        scheme = _unknown(method)
    ignored = fields.texts("modules_to_not_convert", "ignored_layers", "ignore", "exclude_modules")
    if method == "mxfp4":  # gpt-oss's method is for the experts alone
        scheme = scheme._replace(linears=UNQUANTISED.linears)
    return scheme, [Rule(ignored, _LOOSE, UNQUANTISED)]


def _blocks(fields: Fields, name: str) -> WeightFormat | None:
    if not fields.find(name):
        return None
    if not fields.is_list(name) or fields.length(name) != 2:
        raise unreadable(f"{name} must be a list of two whole numbers")
    return fp8_blocks(*fields.sizes(name))


def _integers(bits: int) -> WeightFormat:
    return WeightFormat(f"int{bits}", bits)


def _unknown(name: str) -> Scheme:
    name = re.sub(r"[^a-z0-9]+", "-", name[:40].lower())
    return _for_all(WeightFormat(name, 4 if "4" in name else 8), known="fp8" not in name.replace("mxfp8", ""))
