"""The forms of norm and gate that models put before an fp8 GEMM, and that `norm` and `quantize` lack. All take bf16.

They have nothing to tune, so a model's sizes alone decide their builds. They use `quantize`, `rows` and `runtime`.
"""
