"""The workers of one machine share its cubin cache."""

import subprocess
import sys

from tilebook.kernels.runtime import cubins

BUILDS = 200
# Megabyte images and no compiler, so that the two processes spend their time writing the same files.
FILL = f"""
import sys
from tilebook.kernels.runtime import cubins

class Build:
    def __init__(self, number): self.number = number
    def identity(self): return f"build {{self.number % 10}}"
    def compile(self): return cubins.Cubin("kernel", 128, 0, "none", bytes([self.number % 10]) * (1 << 20))

if __name__ == "__main__":
    print(flush=True), sys.stdin.read()
    for build in map(Build, range({BUILDS})):
        cubins.keep(build, build.compile())
        assert cubins.cached(build) == build.compile()
"""


def test_two_processes_fill_one_cache_and_every_file_is_whole(tmp_path, monkeypatch):
    monkeypatch.setenv("TILEBOOK_CACHE", str(tmp_path))
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    fillers = [subprocess.Popen([sys.executable, "-P", "-c", FILL], **pipes) for _ in range(2)]
    for filler in fillers:
        filler.stdout.readline()
    for filler in fillers:  # both are ready, so they start together
        filler.stdin.close()
    assert [(filler.stderr.read(), filler.wait()) for filler in fillers] == [(b"", 0)] * 2
    assert sum(path.is_file() for path in cubins.cache_folder().rglob("*")) == 10
