"""What every layer asks of the GPU, of vLLM's mode and of the model's types."""

from tilebook.client.engines.vllm import parts
from tilebook.client.engines.vllm.api import IN_HOST_MEMORY, CompilationMode, current_platform, get_config

_HOPPER = 90


def unsupported_gpu_reason(capability: int | None = None) -> str | None:
    """Elsewhere than on Hopper, nothing shows that our kernels are the faster ones."""
    is_hopper = capability == _HOPPER if capability else current_platform.is_device_capability(_HOPPER)
    return None if is_hopper else "the GPU is not a Hopper"


def unsupported_mode_reason() -> str | None:
    """GEMMs that took every SM would hold up the communication that they are meant to overlap."""
    config = get_config()
    return parts.load_error("sm_cap") if config and config.parallel_config.use_ubatching else None


def offloaded_reason(*weights: object) -> str | None:
    """A config that reads a weight twice counts on the L2 cache, but would then cross PCIe twice."""
    is_offloaded = any(getattr(weight, IN_HOST_MEMORY, False) for weight in weights)
    return "its weights are in host memory, for which our kernels are not tuned" if is_offloaded else None


def is_compiled() -> bool:
    config = get_config()
    return config is not None and config.compilation_config.mode == CompilationMode.VLLM_COMPILE
