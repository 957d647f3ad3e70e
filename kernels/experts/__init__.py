"""The small kernels around an expert layer's two grouped GEMMs: they sort, quantise, activate and sum its rows."""
