"""All that lies between a layer's qkv GEMM and its attention: the heads' norms, their rotation, and the cache write.

It has nothing to tune, so a layer's sizes alone decide its build. It uses `runtime`, and no other kernel.
"""
