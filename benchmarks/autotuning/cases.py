"""Steps of vLLM's Mamba and linear-attention layers, through the functions that launch their kernels."""

from collections.abc import Callable

import torch

Call = Callable[[], torch.Tensor]


def mamba_states(tokens: int, device: str) -> Call:
    """The three kernels that give each chunk's state, at Mamba-2's sizes."""
    from vllm.model_executor.layers.mamba.ops.ssd_chunk_state import _chunk_cumsum_fwd, _chunk_state_fwd
    from vllm.model_executor.layers.mamba.ops.ssd_state_passing import _state_passing_fwd

    heads, head_size, state_size, chunk = 32, 64, 128, 256
    x, b, dt = _randn(device, (tokens, heads, head_size), (tokens, 1, state_size), (tokens, heads))
    decay = -torch.rand(heads).to(device)
    bounds = torch.arange(0, tokens + 1, chunk, dtype=torch.int32).to(device)
    last = torch.tensor([tokens // chunk - 1], dtype=torch.int32).to(device)

    def call() -> torch.Tensor:
        sums, steps = _chunk_cumsum_fwd(dt, decay, chunk, bounds, dt_softplus=True)
        states = _chunk_state_fwd(b, x, steps, sums, bounds)
        return _state_passing_fwd(states.flatten(-2), sums, last, out_dtype=x.dtype)

    return call


def delta_rule_keys(tokens: int, device: str) -> Call:
    """The first two kernels of the gated delta rule, at Qwen3-Next's sizes."""
    from vllm.third_party.flash_linear_attention.ops.chunk_scaled_dot_kkt import chunk_scaled_dot_kkt_fwd
    from vllm.third_party.flash_linear_attention.ops.cumsum import chunk_local_cumsum

    k, beta = _randn(device, (1, tokens, 16, 128), (1, tokens, 32))
    gates = -torch.rand(1, tokens, 32).to(device)
    return lambda: chunk_scaled_dot_kkt_fwd(k, chunk_local_cumsum(gates, 64), beta)


def delta_rule_output(tokens: int, device: str) -> Call:
    """Its last kernel."""
    from vllm.third_party.flash_linear_attention.ops.chunk_o import chunk_fwd_o

    keys = 1, tokens, 16, 128
    q, k, v, states = _randn(device, keys, keys, (1, tokens, 32, 128), (1, tokens // 64, 32, 128, 128))
    gates = -torch.rand(1, tokens, 32).cumsum(1).div(tokens).to(device)
    return lambda: chunk_fwd_o(q, k, v, states, gates)


def _randn(device: str, *shapes: tuple[int, ...]) -> list[torch.Tensor]:
    return [torch.randn(shape).bfloat16().to(device) for shape in shapes]


CASES = {case.__name__: case for case in (mamba_states, delta_rule_keys, delta_rule_output)}
