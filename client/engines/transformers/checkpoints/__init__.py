"""What is particular to a format of checkpoint: writing block fp8, and taking compressed-tensors' and ModelOpt's."""
