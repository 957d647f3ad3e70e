"""The ways to divide rows among programs and threads."""

from dataclasses import dataclass

from tilebook.kernels.config import Config
from tilebook.kernels.errors import InputError
from tilebook.kernels.rows.quantize_config import QuantizeConfig
from tilebook.kernels.rows.steps import BLOCK, Step
from tilebook.kernels.sizes import SCALE_BLOCK, ceil_div

MAX_WIDTH = 131_072
MAX_HELD = 32_768
"""The most elements that a program holds: as fp32, half of an SM's registers."""

WARPS = (1, 2, 4, 8, 16, 32)
ROWWISE_BLOCKS = tuple(256 << shift for shift in range(7))
_POWERS_OF_TWO = frozenset(1 << shift for shift in range(16))
_MAX_PER_THREAD = 128  # of 255 registers
_MAX_PIECES = 16  # each is a copy of the code


def check_width(field: str, n: int) -> None:
    if not 1 <= n <= MAX_WIDTH:
        raise InputError(field, f"a row must have from 1 to {MAX_WIDTH:,} elements, not {n:,}")


@dataclass(frozen=True)
class RowConfig(Config):
    block: int
    """Rows are cut into pieces of this many columns. Triton needs a power of two, but 7168 is seven pieces of 1024."""
    warps: int
    rows: int = 1
    """The rows of one program. With one, its blocks have no row dimension."""
    loop: bool = False
    """Takes the pieces in turn and reads them twice, instead of holding all of them in registers."""

    def __str__(self) -> str:
        return f"{f'{self.rows}x' * (self.rows > 1)}{self.block} w{self.warps}{' loop' * self.loop}"

    def pieces(self, n: int) -> int:
        """How many pieces a program holds at once."""
        return 1 if self.loop else ceil_div(n, self.block)

    def per_thread(self, n: int) -> int:
        """How many elements a thread holds at once."""
        return ceil_div(self.rows * self.pieces(n) * self.block, 32 * self.warps)

    def unsupported_reason(self, n: int) -> str | None:
        """Why this config cannot take rows of that width, or None."""
        if self.block not in _POWERS_OF_TWO or self.rows not in _POWERS_OF_TWO or self.warps not in WARPS:
            return f"block and rows must be powers of two up to {MAX_HELD:,}, and warps one up to 32"
        if self.loop and self.rows > 1:
            return "a loop takes one row"
        if self.pieces(n) > _MAX_PIECES:
            return f"a row of {n:,} is more than {_MAX_PIECES} blocks"
        if self.per_thread(n) > min(_MAX_PER_THREAD, MAX_HELD // (32 * self.warps)):
            return "its rows do not fit in registers"
        return None


@dataclass(frozen=True)
class NormConfig(RowConfig):
    early: bool = False
    """Reads weight and bias along with the row. That hides their latency, but holds registers through the sums."""
    evict: bool = False
    """Marks the input as the first to leave the caches, since nothing reads it again."""

    def __str__(self) -> str:
        return f"{super().__str__()}{' early' * self.early}{' evict' * self.evict}"


@dataclass(frozen=True)
class RowQuantizeConfig(Config):
    block: int = 4096
    """The columns that a program holds. Under a static scale each has a program, and else the rest are read twice."""
    warps: int = 8

    def __str__(self) -> str:
        return f"{self.block} w{self.warps}"

    def unsupported_reason(self) -> str | None:
        if self.block not in ROWWISE_BLOCKS or self.warps not in WARPS:
            return f"block must be a power of two from 256 to {ROWWISE_BLOCKS[-1]:,}, and warps one up to 32"
        return "its block does not fit in registers" if self.block > 1024 * self.warps else None


StepConfig = NormConfig | QuantizeConfig | RowQuantizeConfig
"""A gate has the block quantiser's."""


def unsupported_config_reason(config: StepConfig, step: Step, n: int) -> str | None:
    """Why the config cannot run the step on rows of that width, or None."""
    if not isinstance(config, NormConfig):
        return config.unsupported_reason()
    if step.quantize == BLOCK and config.block < SCALE_BLOCK:
        return f"block must be at least the {SCALE_BLOCK} values that share a scale"
    if config.loop and config.early:
        return "a loop has no room to read its weights early"
    return config.unsupported_reason(n)


def untuned(n: int) -> RowConfig:
    """The usual first kernel: a row in one block of the next power of two, with a warp per 256 elements up to 8."""
    block = 1 << (n - 1).bit_length()
    if block > MAX_HELD // 2:
        return RowConfig(4096, 8, loop=True)
    return RowConfig(block, min(max(block // 256, 1), 8))
