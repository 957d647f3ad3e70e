"""The two classes of alignment that a Triton kernel is built for: whole vectors of 16 bytes, or anything."""

from tilebook.kernels.runtime.triton_build import TRITON_TYPES

ITEM_BYTES = {"bf16": 2, "fp16": 2, "fp32": 4}


def vector_length(dtype: str, aligned: bool = True) -> int:
    """The elements in one load. Kernels take sizes and strides in this unit, which tells Triton their alignment."""
    return 16 // ITEM_BYTES[dtype] if aligned else 1


def whole_vectors(dtype: str, *sizes: int) -> bool:
    """Whether dense tensors with rows of these sizes are aligned."""
    return all(size % vector_length(dtype) == 0 for size in sizes)


def pointer_type(dtype: str, aligned: bool) -> str:
    return f"*{TRITON_TYPES[dtype]}{':16' * aligned}"
