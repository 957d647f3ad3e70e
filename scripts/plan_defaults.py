"""Writes the planner's table of the defaults in transformers' config classes, from the installed transformers.

A config may leave out any field that has its default value, and the planner must run without transformers.
"""

import dataclasses
import json
import re
from typing import Any

from transformers import CONFIG_MAPPING
from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES

from tilebook.kernels.errors import InputError
from tilebook.tuner.plans.reading import implied
from tilebook.tuner.plans.reading.attention import read_heads
from tilebook.tuner.plans.reading.families import reader_of
from tilebook.tuner.plans.reading.fields import Fields

_SOURCE = "".join(path.read_text() for path in implied.DEFAULTS_FILE.parent.rglob("*.py"))
_READ = set(re.findall(r'"(\w+)"', _SOURCE)) - {"model_type"}


def defaults_of(model_type: str) -> dict[str, Any]:
    """Those that the planner reads, and that switch something on. Empty unless it is a decoder that plans cover."""
    # An instance would also hold what is derived from other fields, such as most models' head_dim.
    declared = {field.name: field.default for field in dataclasses.fields(CONFIG_MAPPING[model_type])}
    own = {name: value for name, value in declared.items() if value and isinstance(value, int | float | str)}
    fields = Fields(own)
    is_decoder = model_type in MODEL_FOR_CAUSAL_LM_MAPPING_NAMES or {"rms_norm_eps", "vocab_size"} <= own.keys()
    try:
        read_heads(fields)
        reader_of(fields, model_type)
    except InputError:
        return {}
    return {name: value for name, value in own.items() if name in _READ and is_decoder}


def main() -> None:
    table = {model_type: defaults_of(model_type) for model_type in sorted(CONFIG_MAPPING)}
    rows = (f"{json.dumps(name)}: {json.dumps(own, sort_keys=True)}" for name, own in table.items() if own)
    implied.DEFAULTS_FILE.write_text("{\n" + ",\n".join(rows) + "\n}\n")


if __name__ == "__main__":
    main()
