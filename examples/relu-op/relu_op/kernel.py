"""Sizes and the variant are run-time arguments, so that a new one compiles nothing. Pointers come before numbers."""

import triton
import triton.language as tl


@triton.jit
def relu(x, out, count, cap, BLOCK: tl.constexpr):
    at = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    y = tl.maximum(tl.load(x + at, at < count).to(tl.float32), 0)
    tl.store(out + at, tl.where((cap > 0) & (y > cap), cap, y), at < count)
