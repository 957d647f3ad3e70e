"""The GEMMs, `D = A . B^T`, in two back ends: `hopper` (CUDA C++) and `portable` (Triton).

Each is one main loop with a format and an epilogue. The formats are fp8 with block scales, which may be grouped, fp8
with row-wise scales, and bf16. The last two take a bias, and the first can end in an MLP's SwiGLU and quantiser.
It may use `rows` and `runtime`.
"""
