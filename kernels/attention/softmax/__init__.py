"""A softmax with the scale and the causal mask fused into it."""
