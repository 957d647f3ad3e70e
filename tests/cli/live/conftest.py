"""`tilebook bench vllm` as a command, with real child processes around the fake vLLM in `fake/`."""

import json
from pathlib import Path

import pytest

from support.servers import SMALL_MODEL, is_running, wait_for

FAKE = Path(__file__).with_name("fake")


class Bench:
    def __init__(self, site):
        self.site, self.model = site, site.folder / "small.json"
        self.model.write_text(json.dumps(SMALL_MODEL | {"vocab_size": 4096}))

    def start(self, *arguments, gpus=1, variables=None, **script):
        script = json.dumps({"folder": str(self.site.folder), **script})
        arguments = "bench", "vllm", self.model, *["--batch=1,8"] * ("--serve" not in arguments), *arguments
        variables = {"HOME": str(self.site.folder)} | (variables or {})  # DeepGEMM's default cache is there
        return self.site.start(*arguments, gpus=gpus, path=[FAKE], FAKE_VLLM=script, **variables)

    def use_checkpoint(self):
        (folder := self.site.folder / "checkpoint").mkdir()
        (folder / "model.safetensors").touch()
        self.model = self.model.rename(folder / "config.json").parent

    def run(self, *arguments, **script):
        process = self.start(*arguments, **script)
        process.wait(120)
        return process

    def report(self, *arguments, **script):
        done = self.run("--json", *arguments, **script)
        assert done.returncode == 0, done.err
        return json.loads(done.out)

    def journal(self, having):
        file = self.site.folder / "journal"
        lines = map(json.loads, file.read_text().split("\n")[:-1] if file.exists() else [])
        return [line for line in lines if having in line]

    def starts(self):
        return {line["side"]: line for line in self.journal("pids")}

    def assert_all_ended(self):
        pids = [pid for line in self.journal("pids") for pid in line["pids"]]
        assert pids
        wait_for(lambda: not any(map(is_running, pids)), 10)


@pytest.fixture
def bench(site):
    return Bench(site)
