"""The fp8 GEMMs, `D = A . B^T`, in two back ends: `hopper` (CUDA C++) and `portable` (Triton).

Files without a prefix are the block-scaled GEMM's. The others take its configs and main loop. `rowwise` has a scale for
each row of A and of B, or one for the whole of either, and a bias. `gated` is an MLP's first GEMM, with SwiGLU and the
next layer's quantiser in its epilogue. It may use `rows` and `runtime`.
"""
