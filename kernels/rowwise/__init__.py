"""The fp8 GEMM with a scale for each row of A and of B, or one for the whole of either, and a bias.

It takes the configs of `gemm`, and on Hopper that kernel's source, to which `cuda/` adds an epilogue. `quantize/` makes
its activations. It may use `gemm`, `quantize`, `rows` and `runtime`.
"""
