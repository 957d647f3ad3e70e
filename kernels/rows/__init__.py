"""What the kernels that reduce along rows, the norms and the softmax, have in common."""
