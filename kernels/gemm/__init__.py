"""Block-scaled fp8 GEMMs, `D = A . B^T`, in two back ends: `hopper` (CUDA C++) and `portable` (Triton).

Their kinds, operands and reference are shared, and live here. It may use `quantize` and `runtime`.
"""
