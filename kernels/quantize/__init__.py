"""Quantises activations and weights to fp8 with the scales that the GEMMs take.

Every kernel that writes fp8 takes its rounding from here. It uses `runtime`, and no other kernel.
"""
