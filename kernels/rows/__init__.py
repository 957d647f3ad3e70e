"""The kernels that work on a row at a time. It uses `runtime`, and no other room.

A `Step` says what is done to each row: add, norm, gate, quantise. `operands`, `builds`, `launch` and `reference` each
take one, and lead to one of four kernels. `norm_kernel` reduces along whole rows. `gate_kernel` and `quantize_kernel`
work on blocks of 128 values, and `rowwise_kernel` writes fp8 under one scale for a row.
"""
