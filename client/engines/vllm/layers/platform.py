"""What every layer asks of the GPU, of vLLM's mode and of the model's types."""

import torch
from vllm.config import CompilationMode, get_current_vllm_config_or_none
from vllm.platforms import current_platform

from tilebook.kernels.tensors import DTYPE_NAMES

_HOPPER = 90


def gpu_fault(capability: int | None = None) -> str | None:
    """Elsewhere than on Hopper, nothing shows that our kernels are the faster ones."""
    is_hopper = capability == _HOPPER if capability else current_platform.is_device_capability(_HOPPER)
    return None if is_hopper else "the GPU is not a Hopper"


def is_compiled() -> bool:
    config = get_current_vllm_config_or_none()
    return config is not None and config.compilation_config.mode == CompilationMode.VLLM_COMPILE


def dtype_name(dtype: torch.dtype) -> str:
    return DTYPE_NAMES.get(dtype, str(dtype))
