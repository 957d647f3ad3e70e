"""A softmax with the scale and the causal mask fused into it.

It divides its rows as `rows` says. Its build loads no torch, and its launch goes through `runtime`.
"""
