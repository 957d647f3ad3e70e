"""Runs a GEMM on the back end that its config belongs to."""

from tilebook.kernels.gemm.hopper import launch as hopper
from tilebook.kernels.gemm.hopper.config import HopperConfig
from tilebook.kernels.gemm.operands import Launch, Operands
from tilebook.kernels.gemm.portable import launch as portable
from tilebook.kernels.gemm.portable.config import TritonConfig

GemmConfig = HopperConfig | TritonConfig


def launch(config: GemmConfig, operands: Operands, how: Launch) -> None:
    if isinstance(config, HopperConfig):
        hopper.launch(config, operands, how)
    else:
        portable.launch(config, operands, how)
