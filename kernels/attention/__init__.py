"""The three kernels of an attention layer that keeps its stages apart, and the plain ones that they are judged by.

It may use `rows` and `runtime`, and nothing of the fp8 kernels.
"""
