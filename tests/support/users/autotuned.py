"""A user's autotuned kernel, with a `do_bench` of its own whose times are made up."""

import torch
import triton
import triton.language as tl

BLOCKS = 16, 32, 64


@triton.jit
def add(x, out, n, mode, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, tl.load(out + at, at < n) + tl.load(x + at, at < n), at < n)


class Tuned:
    """The kernel as a new process has it. `timed` lists the blocks that it has timed."""

    def __init__(self, fastest=32, blocks=BLOCKS, kernel=add, **options):
        self.timed, self._fastest = [], fastest
        configs = [triton.Config({"BLOCK": block}) for block in blocks]
        options = {"key": ["n", "mode"], "reset_to_zero": ["out"], "do_bench": self._bench} | options
        self.kernel = triton.autotune(configs, **options)(kernel)

    def _bench(self, call, quantiles):
        call()
        self.timed.append(self._block)
        ms = 0.001 if self._block == self._fastest else 0.002
        return [ms, 0.9 * ms, 1.1 * ms]

    def __call__(self, n=100, dtype=torch.float32, mode=0, by_name=False):
        """The block that ran."""

        def grid(meta):
            self._block = meta["BLOCK"]
            return (triton.cdiv(n, self._block),)

        device = "cuda" if torch.cuda.is_available() else "cpu"
        x = torch.arange(n, dtype=dtype, device=device)
        self.out = torch.ones(n, dtype=torch.float64, device=device)
        if by_name:
            self.kernel[grid](mode=mode, n=n, out=self.out, x=x)
        else:
            self.kernel[grid](x, self.out, n, mode)
        return self._block
