"""A whole layer of fp8 experts, from bf16 in to bf16 out: its operands, its router's rules, and its references.

`hopper` and `portable` are its two back ends, and `launch` runs the one that a config belongs to.
"""
