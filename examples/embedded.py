"""Runs an fp8 MLP on tuned kernels, as an inference server would: eagerly, and replayed from a CUDA graph.

TILEBOOK_URL=http://127.0.0.1:8000 python examples/embedded.py

Without a GPU, TRITON_INTERPRET=1 runs the eager part on the CPU.
"""

import torch
import torch.nn.functional as F

import tilebook

HIDDEN, INTERMEDIATE, TOKENS = 256, 384, 16

torch.set_default_device("cuda" if torch.cuda.is_available() else "cpu")
gate_up = torch.randn(2 * INTERMEDIATE, HIDDEN) * HIDDEN**-0.5
down = torch.randn(HIDDEN, INTERMEDIATE) * INTERMEDIATE**-0.5
gate_up_fp8, down_fp8 = tilebook.quantize_weights(gate_up), tilebook.quantize_weights(down)

# Fetches the book and loads its kernels. No call after this waits for the network or a compiler.
print(tilebook.use())


def mlp(x: torch.Tensor) -> torch.Tensor:
    both = tilebook.fp8_gemm(*tilebook.rms_norm_quantize(x), *gate_up_fp8, constant_weights=True)
    return tilebook.fp8_gemm(*tilebook.silu_mul_quantize(both), *down_fp8, constant_weights=True)


x = torch.randn(TOKENS, HIDDEN, dtype=torch.bfloat16)
if x.is_cuda:
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = mlp(x)
    graph.replay()
else:
    y = mlp(x)

gate, up = (F.rms_norm(x.float(), (HIDDEN,)) @ gate_up.T).chunk(2, -1)
expected = (F.silu(gate) * up) @ down.T
print(f"relative error against fp32: {(y - expected).norm() / expected.norm():.3f}")
