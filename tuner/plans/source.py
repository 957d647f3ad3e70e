"""Finds and parses the `config.json` that a MODEL argument names."""

import json
import re
from pathlib import Path
from typing import Any

from tilebook.kernels.errors import InputError

CONFIG_NAME = "config.json"
_FORMAT_NAME = "hf_quant_config.json"

# A config that lists each unquantized module by name stays far below this. Weights given by mistake do not.
MAX_CONFIG_BYTES = 8 << 20

_HUB_ID = re.compile(r"(\w[\w.-]{0,95}/)?\w[\w.-]{0,95}", re.ASCII)


def load_config(model: str) -> dict[str, Any]:
    """Reads a config of at most 8 MiB from a file, a folder holding `config.json`, or the Hugging Face Hub.

    ModelOpt keeps a checkpoint's format in a file beside it. That becomes its `quantization_config`, as in vLLM.
    """
    try:
        local = _local(model)
        config = _parsed(local or _download(model), model, CONFIG_NAME)
        if _has_format(config):
            return config
        if beside := (_format_beside(local) if local else _download_format(model)):
            config["quantization_config"] = _parsed(beside, str(beside), _FORMAT_NAME)
    except OSError as error:
        raise InputError("model", f"cannot read {str(error.filename or model)[:200]!r}: {error.strerror}") from error
    return config


def _has_format(config: dict[str, Any]) -> bool:
    """Older ModelOpt checkpoints of mixed precision list their layers only in the file beside it."""
    match config.get("quantization_config"):
        case {"quant_method": str(method), "quant_algo": "MIXED_PRECISION", **rest} if method.startswith("modelopt"):
            return "quantized_layers" in rest
        case own:
            return bool(own)


def _parsed(path: Path, name: str, wanted: str) -> dict[str, Any]:
    with path.open("rb") as file:
        data = file.read(MAX_CONFIG_BYTES + 1)
    if len(data) > MAX_CONFIG_BYTES:
        raise InputError("model", f"{name!r} is over {MAX_CONFIG_BYTES >> 20} MiB; give the model's {wanted}")
    try:
        config = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise InputError("model", f"{name!r} is not valid JSON: {error}") from error
    if not isinstance(config, dict):
        raise InputError("model", f"{name!r} holds no JSON object; give the model's {wanted}")
    return config


def _local(model: str) -> Path | None:
    """None for a Hugging Face id."""
    if not model:  # `Path` would take this for the current folder
        raise InputError("model", f"is empty; give a {CONFIG_NAME}, a folder holding one, or a Hugging Face id")
    path = Path(model)
    if path.is_dir():
        if not (path / CONFIG_NAME).exists():
            raise InputError("model", f"the folder {model!r} holds no {CONFIG_NAME}")
        return path / CONFIG_NAME
    if path.exists():
        return path
    if path.suffix.lower() == ".json" or not _HUB_ID.fullmatch(model):
        raise InputError("model", f"there is no file or folder {model[:200]!r}")
    return None


def _format_beside(config: Path) -> Path | None:
    """A folder of many configs has NAME.hf_quant_config.json beside NAME.json."""
    names = f"{config.stem}.{_FORMAT_NAME}", _FORMAT_NAME
    return next((path for path in map(config.with_name, names) if path.is_file()), None)


def _download(repo_id: str) -> Path:
    # Slow to import, and most runs never need it.
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(repo_id, CONFIG_NAME))
    except Exception as error:  # the Hub's HTTP library, and so its errors, differ between releases
        # `models/lama` is as likely a mistyped folder as an id, so the message covers both.
        raise InputError("model", f"there is no file or folder {repo_id!r}, and {_hub_failure(error)}") from error


def _download_format(repo_id: str) -> Path | None:
    from huggingface_hub import errors, hf_hub_download

    try:
        return Path(hf_hub_download(repo_id, _FORMAT_NAME))
    except errors.EntryNotFoundError:  # also offline, where the cache has all that the model came with
        return None
    except Exception as error:
        raise InputError("model", f"cannot get the {_FORMAT_NAME} of {repo_id!r}: {_hub_failure(error)}") from error


def _hub_failure(error: Exception) -> str:
    from huggingface_hub import errors

    if isinstance(error, errors.GatedRepoError):
        return "the Hugging Face model of that id is gated; accept its terms and set HF_TOKEN"
    if isinstance(error, errors.RepositoryNotFoundError | errors.HFValidationError):
        return "Hugging Face has no public model of that id (a private one needs HF_TOKEN)"
    if isinstance(error, errors.EntryNotFoundError) and not isinstance(error, errors.LocalEntryNotFoundError):
        return f"Hugging Face has no {CONFIG_NAME} under that id"
    return f"fetching it as a Hugging Face id failed ({type(error).__name__}); check the id and the network"
