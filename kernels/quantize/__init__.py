"""Quantises activations and weights to fp8 with the scales that the GEMMs take."""
