"""A whole layer of experts, from bf16 in to bf16 out: its weights and operands, its router's rules, and its references.

`hopper` and `portable` are its two back ends, and `launch` runs the one that a config belongs to.
"""
