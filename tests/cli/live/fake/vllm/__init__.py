"""As much of vLLM as `tilebook bench vllm` calls. Its clock and its times are made up, which is why it lives here.

FAKE_VLLM is JSON: `folder` for its journal, `step_us` by side, `fault` by side, `room` for so many engines, and `cache`
for so many sequences. It also stands in for torch, whose import would take most of a test's time.
"""

import fcntl
import json
import math
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace as Stub

__version__ = "0.0.fake"

SCRIPT = json.loads(os.environ["FAKE_VLLM"])
FOLDER = Path(SCRIPT["folder"])
WATCHED = "TILEBOOK_BOOK", "TILEBOOK_REQUIRE", "TILEBOOK_RECORD", "VLLM_ENABLE_V1_MULTIPROCESSING", "VLLM_API_KEY"
WATCHED += "VLLM_USE_DEEP_GEMM", "VLLM_USE_DEEP_GEMM_E8M0"
loaders, kernels, clock = {}, [], [0.0]
time.perf_counter = lambda: clock[0]


class Profile:
    def __init__(self, activities):
        if SCRIPT.get("no_profiler"):
            raise RuntimeError("CUPTI is not allowed")

    def start(self):
        kernels.clear()
        return self

    def stop(self, *_):
        self.events = list(kernels).copy

    __enter__, __exit__ = start, stop


def register_model_loader(name):
    return lambda loader: loaders.setdefault(name, loader)


def stand_in_for(tp):
    print("A norm stands in for the fused all-reduce. Most tokens:", 256 // tp)


sys.modules |= {
    "torch": Stub(__version__="0.0", nn=Stub(Module=object), cuda=Stub(synchronize=lambda: None)),
    "triton": Stub(__version__="0.1"),
    "vllm.envs": Stub(VLLM_CACHE_ROOT=FOLDER, VLLM_DEEP_GEMM_WARMUP=os.getenv("VLLM_DEEP_GEMM_WARMUP", "relax")),
    "tilebook.cli.live.vllm.rank": Stub(install=stand_in_for, adopt=lambda model, tp: None),
    "vllm.model_executor": Stub(),
    "torch.profiler": Stub(profile=Profile, ProfilerActivity=Stub(CUDA="cuda")),
    "tilebook.cli.live.weights": Stub(seed_weights=lambda model, _: model.append("seeded"), zero_centred=set),
    "vllm.model_executor.model_loader": Stub(register_model_loader=register_model_loader),
    "vllm.model_executor.model_loader.dummy_loader": Stub(
        DummyModelLoader=type("Dummy", (), {"load_weights": lambda self, model, config: model.append("dummy")})
    ),
}
SamplingParams = Stub


class LLM:
    def __init__(self, model, **arguments):
        variables = {name: os.environ[name] for name in ("TILEBOOK_URL", "TILEBOOK_BOOK") if name in os.environ}
        self.side = "tilebook" if variables else "yardstick" if arguments.get("enforce_eager") else "stock"
        self.fault = SCRIPT.get("fault", {}).get(self.side)
        self.llm_engine = Stub(step=lambda: None)
        weights = []
        if "load_format" in arguments:
            loaders[arguments["load_format"]]().load_weights(weights, None)
        compiler = subprocess.Popen(["sleep", "600"], process_group=0)  # as ninja starts them
        config = json.loads(Path(model, "config.json").read_text())
        pids, environment = [os.getpid(), compiler.pid], {name: os.getenv(name) for name in WATCHED}
        self.note(pids=pids, model=model, arguments=arguments, config=config, weights=weights, **environment)
        self.memory = take_memory()
        if self.fault == "raise":
            raise RuntimeError("Engine failed") from ValueError("no kernel for this head size")
        if self.fault == "die":
            os.kill(os.getpid(), signal.SIGSEGV)
        if self.fault == "hang":
            time.sleep(600)
        if variables and self.fault != "silent":
            print("INFO 01-01 00:00:00 [rank.py:1] Tilebook: book none (shipped); layers taken: 8")

    def note(self, **facts):
        with (FOLDER / "journal").open("a") as journal:
            print(json.dumps({"side": self.side, **facts}), file=journal)

    def get_tokenizer(self):
        return Stub(encode=lambda text: [len(word) for word in text.split()])

    def read(self, tokens):
        """Stock gives every token a probability of 1/8, and Tilebook one of 1/9."""
        return [None, *({token: -math.log(9 if self.side == "tilebook" else 8)} for token in tokens[1:])]

    def generate(self, prompts, sampling, use_tqdm):
        if hasattr(sampling, "prompt_logprobs"):
            return [
                Stub(
                    prompt_token_ids=ids,
                    prompt_logprobs=[step and {id: Stub(logprob=step[id]) for id in step} for step in self.read(ids)],
                )
                for ids in (prompt["prompt_token_ids"] for prompt in prompts)
            ]
        batch, context = len(prompts), len(prompts[0]["prompt_token_ids"])
        self.note(run=[batch, context, sampling.max_tokens])
        step_us = SCRIPT.get("step_us", {}).get(self.side, 1000) + batch
        waves = -(-batch // SCRIPT.get("cache", batch))
        for step in range(waves * sampling.max_tokens):
            self.llm_engine.step()
            began = clock[0] * 1e6
            clock[0] += (step_us if step else 10 * batch * context) / 1e6
            # Two kernels that overlap by 100 us, and the call on the host that launched them.
            for name, where, start, end in (
                ("gemm", "CUDA", 0, 300),
                ("norm", "CUDA", 200, 400),
                ("call", "CPU", 0, 900),
            ):
                span = Stub(start=began + start, end=began + end)
                kernels.append(Stub(key=name, device_type=Stub(name=where), is_user_annotation=False, time_range=span))
        offset = {"stock": 0, "tilebook": 0.02, "yardstick": 0.03}[self.side]
        top = {token: Stub(logprob=-token - offset) for token in range(sampling.logprobs or 0, 0, -1)}
        return [Stub(outputs=[Stub(token_ids=[1] * sampling.max_tokens, logprobs=[top] * sampling.max_tokens)])] * batch


def take_memory():
    """A lock, which the system frees when its holder dies."""
    for slot in range(SCRIPT.get("room", 9)):
        file = (FOLDER / f"memory-{slot}").open("w")
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            continue
        return file
    raise RuntimeError("CUDA out of memory. Tried to allocate 1.50 GiB.")
