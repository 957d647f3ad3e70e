"""The kernels of an attention layer. It may use `gemm`, `rows` and `runtime`.

`rope` is all that lies between the qkv GEMM and attention: the heads' norms, RoPE and the cache write.
`decode` is attention itself, for the few newest tokens of each sequence on a paged cache.
`matmul`, `softmax` and `transpose` are the stages of an unfused layer, and `baseline` is what they are compared with.
"""
