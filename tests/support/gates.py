"""A fake GPU that stays busy with one value of m for as long as a test wants, so that no test depends on speed."""

import os
import time

from support.fakes import FakeTimer


class GatedTimer(FakeTimer):
    """`Site.hold` makes the gate files."""

    def check(self, problem, config):
        gate = self.log.parent / f"gate-{problem.m}"
        if gate.exists():
            gate.with_name(f"held-{problem.m}-{os.getpid()}").touch()
        while gate.exists():
            time.sleep(0.02)
        return super().check(problem, config)
