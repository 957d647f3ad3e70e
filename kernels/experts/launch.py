"""Runs an expert layer on the back end that its config belongs to."""

from tilebook.kernels.experts.hopper import launch as hopper
from tilebook.kernels.experts.hopper.config import HopperExpertsConfig
from tilebook.kernels.experts.operands import Operands
from tilebook.kernels.experts.portable import launch as portable
from tilebook.kernels.experts.portable.config import TritonExpertsConfig

ExpertsConfig = HopperExpertsConfig | TritonExpertsConfig


def launch(config: ExpertsConfig, operands: Operands, num_sms: int) -> None:
    if isinstance(config, HopperExpertsConfig):
        hopper.launch(config, operands, num_sms)
    else:
        portable.launch(config, operands, num_sms)
