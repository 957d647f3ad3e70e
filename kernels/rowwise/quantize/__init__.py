"""Quantises activations to fp8 with a scale for each row, or with a static one: alone, behind SiLU, or behind RMSNorm.

Its config and builds load neither torch nor Triton.
"""
