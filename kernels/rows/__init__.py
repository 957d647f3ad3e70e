"""The kernels that work on a row at a time. It uses `runtime`, and no other room.

`norm` is LayerNorm and RMSNorm, alone or with the residual add and quantisation. `quantize` writes fp8 with block
scales, and every Triton kernel that writes fp8 takes its rounding from there. `rowwise` writes fp8 with a scale for
each row, or a static one. `fused` has the other norms and activations that models put before an fp8 GEMM.
`config`, `layout` and `kernel` are shared by the kernels that reduce along a row.
"""
