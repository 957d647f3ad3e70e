"""The deployments that the shipped books are made from."""

from pathlib import Path
from typing import NamedTuple

SIZES = Path(__file__).with_name("sizes")
"""A link to each model's file in `examples/`, so that an installed package has them too."""


class Deployment(NamedTuple):
    model: str
    tp: int
    ep: int = 1
    num_sms: int | None = None
    everything: bool = False
    """Every op in both timings, for callers of our functions and of DeepGEMM's. Else what the plug-ins ask for."""


DEPLOYMENTS = (
    Deployment("deepseek-v3", 8, everything=True),
    Deployment("deepseek-v3", 8, 8, everything=True),
    # Its experts are 1536 wide, which fp8's blocks let tp = 4 slice but not tp = 8.
    Deployment("qwen3-235b", 4, everything=True),
    Deployment("qwen3-235b", 4, 4, everything=True),
    Deployment("qwen3-235b", 8, 8, everything=True),
    Deployment("qwen3-8b", 1),
    Deployment("deepseek-v3.2", 8),
    Deployment("deepseek-v4-flash", 8),
    Deployment("qwen3.5-122b", 2),
    Deployment("mimo-v2-flash", 4),
    Deployment("llama-3.1-70b", 1),
    Deployment("llama-4-scout", 2),
    Deployment("nemotron-3-super", 4),
    Deployment("devstral-2", 8),
    Deployment("gpt-oss-120b", 1),
    Deployment("kimi-k2.5", 8),
    Deployment("kimi-k3", 8, 32),
    Deployment("qwen3-next-80b", 4),
    Deployment("qwen3.5-27b", 2),
    Deployment("gemma-3-27b", 1),
    Deployment("gemma-4-26b", 1),
    Deployment("llama-3.1-8b", 1),
    # What the all-to-all leaves of the SMs while it overlaps the GEMMs.
    Deployment("deepseek-v3", 1, 32, num_sms=112, everything=True),
    Deployment("deepseek-v3", 8, 32, num_sms=112),
)
