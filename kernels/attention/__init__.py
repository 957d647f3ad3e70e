"""The kernels of an attention layer. It may use `rows` and `runtime`.

`rope` is all that lies between the qkv GEMM and attention: the heads' norms, RoPE and the cache write.
`matmul`, `softmax` and `transpose` are the stages of an unfused layer, and `baseline` is what they are compared with.
"""
