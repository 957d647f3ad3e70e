"""Keeps our GEMMs to the SMs that vLLM leaves them while communication overlaps compute."""

import contextlib
from typing import Any

from tilebook.client.engines import rank
from tilebook.client.engines.vllm.api import SMControl, overlap_envs
from tilebook.kernels.gpus import Gpu


def compute_sms(gpu: Gpu) -> int:
    return max(1, gpu.num_sms - int(overlap_envs.VLLM_DBO_COMM_SMS))


def install() -> None:
    enter, leave = SMControl.__enter__, SMControl.__exit__
    cap = contextlib.ExitStack()

    def enter_capped(self: Any) -> Any:
        result = enter(self)
        cap.enter_context(rank.capped(self.compute_sms))
        return result

    def leave_capped(self: Any, *error: object) -> Any:
        cap.close()
        return leave(self, *error)

    SMControl.__enter__, SMControl.__exit__ = enter_capped, leave_capped
