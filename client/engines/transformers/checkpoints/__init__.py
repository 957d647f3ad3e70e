"""What is particular to checkpoints: writing block fp8, compressed-tensors, and the tensors that transformers drops."""
