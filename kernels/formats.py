"""The number formats of weights. The planner reads them too, so this module loads no torch."""

from typing import Any, NamedTuple

from tilebook.kernels.sizes import SCALE_BLOCK, ceil_div

WHOLE = -1
"""As a side of a scale's block, all of the weight's rows or columns."""

_ACTIVATION_BYTES = {"fp8": 1, "bf16": 2}
_GROUP_SCALE_BYTES = {"e8m0": 1, "bf16": 2}
_E2M1 = [sign * size for sign in (1, -1) for size in (0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0)]


class WeightFormat(NamedTuple):
    """A format that no kernel takes needs only its name and bits, by which a plan lists and weighs it."""

    name: str
    bits: int
    scale_block: tuple[int, int] | None = None
    """The rows and columns of a weight that share a scale."""
    scale_dtype: str = "fp32"
    activation_dtype: str = "bf16"
    """What the GEMM reads its input in."""
    k_multiple: int = 1

    @property
    def weight_bytes(self) -> float:
        return self.bits / 8

    @property
    def group_scale_bytes(self) -> float:
        """What the scales of 4-bit weights add to each. Those of fp8 weights are too few to count."""
        return _GROUP_SCALE_BYTES.get(self.scale_dtype, 0) / self.k_multiple

    @property
    def activation_bytes(self) -> int:
        return _ACTIVATION_BYTES[self.activation_dtype]

    @property
    def rowwise(self) -> bool:
        """Whether a scale covers all of k, so that the GEMM applies it once, to the finished sum."""
        return self.scale_block is not None and self.scale_block[1] == WHOLE

    @property
    def blockwise(self) -> bool:
        return self.scale_block is not None and not self.rowwise

    def scales_shape(self, n: int, k: int) -> tuple[int, int]:
        """Of an [n, k] weight."""
        rows, columns = self._block_in(n, k)
        return ceil_div(n, rows), ceil_div(k, columns)

    def dequantize(self, values: Any, scales: Any) -> Any:
        """The fp32 tensor that a weight, or a stack of them, stands for.

        A byte of 4-bit weights holds two, the one of even k in its low half. Integers are stored with 8 added.
        """
        if self.scale_block is None:
            return values.float()
        if self.bits == 4:
            nibbles = (values[..., None] >> values.new_tensor([0, 4]) & 15).flatten(-2)
            if self.scale_dtype == "e8m0":
                scales = (scales.float() - 127).exp2()
                values = scales.new_tensor(_E2M1)[nibbles.int()]
            else:
                values = nibbles.float() - 8
        if self.rowwise:  # the rows are divided evenly among the scales, since a merged weight has one for each part
            return (values.float().reshape(scales.numel(), -1) * scales.reshape(-1, 1)).view(values.shape)
        n, k = values.shape[-2:]
        rows, columns = self._block_in(n, k)
        row_scales = scales.repeat_interleave(rows, -2)[..., :n, :, None]
        return values.float().unflatten(-1, (-1, columns)).mul_(row_scales).flatten(-2)

    def _block_in(self, n: int, k: int) -> tuple[int, int]:
        rows, columns = self.scale_block or (WHOLE, WHOLE)
        return n if rows == WHOLE else rows, k if columns == WHOLE else columns


def fp8_blocks(rows: int, columns: int) -> WeightFormat:
    return WeightFormat(f"fp8-block-{rows}x{columns}", 8, (rows, columns), activation_dtype="fp8", k_multiple=columns)


def int4_groups(size: int) -> WeightFormat:
    """Symmetric, as compressed-tensors and GPTQ store it."""
    return WeightFormat(f"int4-group-{size}", 4, (1, size), scale_dtype="bf16", k_multiple=size)


FP8_BLOCK = fp8_blocks(SCALE_BLOCK, SCALE_BLOCK)
# TMA needs rows that start on 16 bytes.
FP8_PER_CHANNEL = WeightFormat("fp8-per-channel", 8, (1, WHOLE), activation_dtype="fp8", k_multiple=16)
FP8_PER_TENSOR = FP8_PER_CHANNEL._replace(name="fp8-per-tensor", scale_block=(WHOLE, WHOLE))
BF16 = WeightFormat("bf16", 16, k_multiple=8)
MXFP4 = WeightFormat("mxfp4", 4, (1, 32), scale_dtype="e8m0", k_multiple=32)
INT4_GROUPS = {size: int4_groups(size) for size in (32, 64, 128)}
"""Those that the kernels take."""
