"""The inputs that a config is timed on, its launch, and its check."""

import torch
import triton

from relu_op import RELU
from tilebook.ops import Workload

DTYPES = {"bf16": torch.bfloat16, "fp16": torch.float16}


class ReluWorkload(Workload):
    def __init__(self, problem, calls, device="cuda"):
        super().__init__(problem, calls)
        copies = self.copies(RELU.work(problem).bytes)  # enough that no call finds its input in L2
        self.inputs = 4 * torch.randn(copies, problem.m * problem.n, dtype=DTYPES[problem.dtype], device=device)
        self.outputs = torch.empty_like(self.inputs)
        self.cap = problem.variant_values["cap"]

    def run(self, config, call):
        x, out = self.inputs[call % len(self.inputs)], self.outputs[call % len(self.inputs)]
        self.launch(config, (triton.cdiv(len(x), config.block), 1, 1), x, out, len(x), self.cap)

    def fault(self, config):
        out = self.outputs[0].fill_(float("nan"))  # so that an element which is never written shows
        self.run(config, 0)
        wrong = int((out != self.inputs[0].clamp(0, self.cap or None)).sum())
        return f"{wrong:,} elements differ from torch's" if wrong else None
