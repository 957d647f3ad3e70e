"""Lists the tensors in the files that a model was loaded from, by the modules that they belong to."""

import json
from pathlib import Path
from typing import Any, NamedTuple

from torch import Tensor
from torch.nn import Module


class Stored(NamedTuple):
    file: Any
    key: str
    target: str
    """The key that transformers makes of it."""

    @property
    def dtype(self) -> str:
        """As safetensors names it."""
        return str(self.file.get_slice(self.key).get_dtype())

    def read(self) -> Tensor:
        tensor: Tensor = self.file.get_tensor(self.key)
        return tensor


def stored_tensors(model: Any) -> dict[Module, dict[str, list[Stored]]]:
    """Each goes to the innermost module on its path, under the rest of its name. A stack of experts has many."""
    from transformers.conversion_mapping import get_model_conversion_mapping
    from transformers.core_model_loading import WeightConverter, WeightRenaming, rename_source_key

    if not (files := _open_files(model.config)):
        return {}
    steps = getattr(model, "_weight_conversions", None)
    steps = get_model_conversion_mapping(model) if steps is None else steps
    converters = [step for step in steps if isinstance(step, WeightConverter)]
    renamings = [step for step in steps if isinstance(step, WeightRenaming)]
    own, prefix = model.state_dict(), model.base_model_prefix
    found: dict[Module, dict[str, list[Stored]]] = {}
    for file in files:
        for key in file.offset_keys():
            renamed = rename_source_key(key, renamings, converters)[0]
            # The file may be that of the base model, or of one with a head.
            targets = renamed, f"{prefix}.{renamed}", renamed.removeprefix(f"{prefix}."), key
            target = next((each for each in targets if each in own), None)
            target = target or min(targets, key=lambda each: locate(model, each)[1].count("."))
            module, name = locate(model, target)
            found.setdefault(module, {}).setdefault(name, []).append(Stored(file, key, target))
    return found


def locate(model: Module, key: str) -> tuple[Module, str]:
    """The innermost module on the key's path, and the rest of the key."""
    head, _, rest = key.partition(".")
    if rest and isinstance(inner := getattr(model, head, None), Module):
        return locate(getattr(inner, "base_layer", inner), rest)  # PEFT keeps the loaded layer there
    return model, key


def _open_files(config: Any) -> list[Any]:
    """Empty, unless all of them are here. A model that was built from a config has its folder's name too."""
    from safetensors import SafetensorError, safe_open
    from transformers.utils.hub import cached_file

    if not config.name_or_path:
        return []
    revision, names = getattr(config, "_commit_hash", None), {"model.safetensors"}
    try:
        found = cached_file(config.name_or_path, "config.json", revision=revision, local_files_only=True)
        if not ((folder := Path(str(found)).parent) / "model.safetensors").exists():
            names = set(json.loads((folder / "model.safetensors.index.json").read_bytes())["weight_map"].values())
        return [safe_open(folder / name, "pt") for name in sorted(names)]
    except (OSError, SafetensorError):
        return []
