"""What runs in place of SGLang's functions. Each hook gets the original, and calls it for what we cannot do."""

import contextlib
import logging
import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from sglang.srt.layers.deep_gemm_wrapper import compile_utils
from sglang.srt.layers.quantization.mxfp8_input import batch_invariant_or_deterministic

from tilebook.client.engines import plugin, rank
from tilebook.client.engines.linear import fp8_linear
from tilebook.client.engines.sglang import experts
from tilebook.client.engines.sglang.survey import survey, unsupported_weight_reason
from tilebook.client.ops.gemm import fp8_gemm, fp8_gemm_contiguous, fp8_gemm_masked
from tilebook.kernels.errors import InputError
from tilebook.kernels.sizes import GROUP_ALIGNMENT
from tilebook.kernels.tensors import gpu_of
from tilebook.tuner.ops import invariance

_Original = Callable[..., Any]
_Scaled = Sequence[torch.Tensor]  # fp8 values and their scales


def _unsupported_rank_reason() -> str | None:
    # ROCm has a `cuda` device too, but no driver of NVIDIA's to ask about it.
    if torch.version.hip or not (torch.cuda.is_available() or os.environ.get("TRITON_INTERPRET") == "1"):
        return "the GPU is not NVIDIA's"
    gpu = gpu_of(rank.device())
    return None if gpu.is_hopper else f"{gpu.name} is not a Hopper GPU"  # elsewhere nothing shows that we are faster


class Hooks:
    """They stay off until a model is loaded: before that, a rank has neither its GPU nor its settings."""

    def __init__(self, log: logging.Logger) -> None:
        self._log = log
        self._on = False
        self._linears, self._experts = (not plugin.skip_reason(part) for part in ("linears", "experts"))
        self._declined: set[str] = set()

    def load_model(self, original: _Original, runner: Any) -> Any:
        if reason := _unsupported_rank_reason():
            plugin.step_aside(self._log, reason)
            return original(runner)
        if batch_invariant_or_deterministic():
            os.environ[invariance.SWITCH] = "1"
        experts.install()  # a layer looks its function up as it is built
        result = original(runner)
        name = getattr(getattr(runner, "server_args", None), "served_model_name", None) or type(runner.model).__name__
        served = survey(runner.model, name)
        plugin.require(plugin.PLUGIN, None if served.report.taken else f"it leaves {served.report.left_text()}")
        rank.announce(self._log, rank.load(served), served.report)
        self._on = True
        return result

    @contextlib.contextmanager
    def cap(self, original: _Original, num_sms: int | None) -> Iterator[None]:
        with original(num_sms), rank.capped(num_sms) if self._on and num_sms else contextlib.nullcontext():
            yield

    def linear(
        self,
        original: _Original,
        input: torch.Tensor,
        weight: torch.Tensor,
        block_size: Sequence[int],
        weight_scale: torch.Tensor,
        input_scale: torch.Tensor | None = None,
        bias: torch.Tensor | None = None,
        act_scale_ue8m0: bool = False,
        weight_bf16: torch.Tensor | None = None,
        output: torch.Tensor | None = None,
    ) -> Any:
        # Activations that are quantised already, or must get scales that are powers of two, come back through `dense`.
        ours_to_quantize = input.dtype == torch.bfloat16 and input_scale is None and not act_scale_ue8m0
        wanted = self._on and self._linears and ours_to_quantize
        if wanted and not unsupported_weight_reason(weight, weight_scale, block_size):
            result = fp8_linear(input, weight, weight_scale, bias)
            return result if output is None else output.copy_(result)
        return original(
            input, weight, block_size, weight_scale, input_scale, bias, act_scale_ue8m0, weight_bf16, output
        )

    def dense(self, original: _Original, lhs: _Scaled, rhs: _Scaled, out: torch.Tensor, recipe: object = None) -> Any:
        if recipe or not (self._linears and self._ran(fp8_gemm, out, *lhs, *rhs)):
            return original(lhs, rhs, out, recipe)
        return None

    def contiguous(
        self,
        original: _Original,
        lhs: _Scaled,
        rhs: _Scaled,
        out: torch.Tensor,
        m_indices: torch.Tensor,
        recipe_a: object = None,
        recipe_b: object = None,
    ) -> Any:
        # SGLang may pack groups more tightly for a small batch, and one of our tiles would then span two of them.
        fits = self._on and not (recipe_a or recipe_b or compile_utils.contiguous_m_alignment() % GROUP_ALIGNMENT)
        if not (fits and self._experts and self._ran(fp8_gemm_contiguous, out, *lhs, *rhs, m_indices)):
            return original(lhs, rhs, out, m_indices, recipe_a, recipe_b)
        return None

    def masked(
        self,
        original: _Original,
        lhs: _Scaled,
        rhs: _Scaled,
        out: torch.Tensor,
        masked_m: torch.Tensor,
        expected_m: int,
        overlap_args: object = None,
        max_block_n: int = 256,
        recipe_a: object = None,
        recipe_b: object = None,
    ) -> Any:
        # With `overlap_args`, the GEMM must signal each finished tile to a kernel that sends it on.
        fits = overlap_args is None and not (recipe_a or recipe_b)
        if not (fits and self._experts and self._ran(fp8_gemm_masked, out, *lhs, *rhs, masked_m, expected_m)):
            return original(lhs, rhs, out, masked_m, expected_m, overlap_args, max_block_n, recipe_a, recipe_b)
        return None

    def _ran(self, gemm: Callable[..., torch.Tensor], out: torch.Tensor, *operands: object) -> bool:
        if not self._on:
            return False
        try:
            gemm(*operands, out=out, constant_weights=True, timing="plain")
        except InputError as error:  # raised before anything is launched
            if (cause := f"{gemm.__name__}, {error.field}") not in self._declined:
                self._declined.add(cause)
                self._log.warning("Tilebook leaves calls like this one to DeepGEMM: %s: %s", cause, error.reason)
            return False
        return True
