"""An H100 whose tensors are on the CPU. Import this before the rest of vLLM."""

import vllm.platforms
from vllm.platforms.interface import DeviceCapability, Platform, PlatformEnum

# Linear kernels that repack their weights on a GPU, by their names in each release.
NEED_A_GPU = "MarlinFp8LinearKernel,HummingFp8LinearKernel,MarlinFP8ScaledMMLinearKernel,HummingFP8ScaledMMLinearKernel"


class H100OnCpu(Platform):
    _enum = PlatformEnum.UNSPECIFIED  # while vLLM is imported, so that it loads no CUDA library
    device_name = device_type = "cpu"
    dispatch_key = "CPU"
    capability = DeviceCapability(9, 0)

    @classmethod
    def get_device_capability(cls, device_id=0):
        return cls.capability


vllm.platforms.current_platform = H100OnCpu()

import vllm.compilation.backends  # noqa: E402  # on CUDA, its passes name kernels of a library that is not loaded here
from vllm.model_executor.models import registry  # noqa: E402

registry._run_in_subprocess = lambda inspect: inspect()  # which would import vLLM all over again
