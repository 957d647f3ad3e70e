"""Finds a checkpoint's `quantization_config`, and gives the format that the engine builds each weight in."""

from collections.abc import Sequence
from dataclasses import dataclass

from tilebook.tuner.plans.formats import methods
from tilebook.tuner.plans.formats.methods import UNQUANTISED, Scheme
from tilebook.tuner.plans.formats.names import Budget, Names
from tilebook.tuner.plans.formats.quantization import Quantization
from tilebook.tuner.plans.reading.fields import Fields, unreadable
from tilebook.tuner.plans.reading.naming import Naming

_MAX_RULES = 64


@dataclass(frozen=True)
class Checkpoint:
    default: Scheme = UNQUANTISED
    rules: Sequence[tuple[Names, Scheme]] = ()
    """The first that names a module wins."""

    def look_up(self, layer: int, modules: tuple[str, ...], *, routed: bool) -> Quantization:
        named = (scheme for names, scheme in self.rules if names.match(layer, modules, routed=routed))
        scheme = next(named, self.default)
        return scheme.experts if routed else scheme.linears


def quantization_of(sections: Sequence[Fields]) -> Fields | None:
    """`sections` lead from the whole config to the text model's. None if no weight is quantised."""
    found = (section.section("quantization_config", "compression_config") for section in sections)
    fields = next((each for each in found if each and each.switched_on), None)
    if fields is None or _stated_method(fields) not in ("", "modelopt"):
        return fields
    inner = fields.section("quantization") or fields  # ModelOpt may quantise the cache alone
    return None if inner.find("kv_cache_quant_algo") and not inner.find("quant_algo") else fields


def read_checkpoint(sections: Sequence[Fields], naming: Naming, engine: str) -> Checkpoint:
    """As in vLLM, the method alone decides which other fields count. Many configs also carry another method's."""
    if (fields := quantization_of(sections)) is None:
        return Checkpoint()
    method = _stated_method(fields) or implied_method(fields)
    if method.startswith("modelopt"):
        default, rules = methods.modelopt(fields)
    elif method == "compressed-tensors":
        default, rules = methods.compressed_tensors(fields)
    elif method == "quark":
        default, rules = methods.quark(fields)
    elif method in ("fp8", "deepseek-v4-fp8", "w4afp8", "fbgemm-fp8"):
        default, rules = methods.fp8(method, fields, sections[-1], naming.model_type, engine)
    else:
        default, rules = methods.other(method, fields)
    if len(rules) > _MAX_RULES:
        raise unreadable(f"its quantization_config has over {_MAX_RULES} groups of modules")
    budget = Budget()
    return Checkpoint(default, [(Names(r.names, r.syntax, naming, budget), r.scheme) for r in rules if r.names])


def implied_method(fields: Fields) -> str:
    """That of a config which names none, or else an empty string."""
    if _stated_method(fields):
        return ""
    if not fields.find("quant_algo", "config_groups"):
        raise unreadable("its quantization_config has no quant_method; add it, or choose a format with --format")
    return "modelopt" if fields.find("quant_algo") else "compressed-tensors"


def _stated_method(fields: Fields) -> str:
    if fields.section("quantization"):  # as in hf_quant_config.json
        return "modelopt"
    return (fields.text("quant_method") or "").lower().replace("_", "-")
