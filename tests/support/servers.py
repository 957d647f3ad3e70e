"""Real Tilebook processes on a database of their own, with no GPU or with fake ones."""

import os
import re
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

from support.forks import Fork
from tilebook import Client
from tilebook.kernels.gpus import H100
from tilebook.service.db import store
from tilebook.service.db.database import lock_writes, open_database
from tilebook.tuner.books.book import Book, Entry
from tilebook.tuner.books.bookfile import dump_book
from tilebook.tuner.books.results import Result, Trial
from tilebook.tuner.ops import space_of

TESTS = Path(__file__).parents[1]

# One layer of each kind that a dense model has, and nothing big.
SMALL_MODEL = {
    "hidden_size": 1024,
    "intermediate_size": 2048,
    "num_attention_heads": 8,
    "num_key_value_heads": 4,
    "num_hidden_layers": 2,
    "hidden_act": "silu",
    "rms_norm_eps": 1e-5,
    "quantization_config": {"quant_method": "fp8", "activation_scheme": "dynamic", "weight_block_size": [128, 128]},
}


def wait_for(condition, seconds=60):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"{condition} was not met within {seconds} s"
        time.sleep(0.02)
    return value


def result_for(problem, time_us=10.0, revision=None, config=None):
    """A result to put in a store. By default it has the baseline's config and this installation's revision."""
    space = space_of(problem)
    config = config or space.baseline(problem).fields()
    trials = (Trial(config, "timed", time_us, 0.1), Trial(config, "hung", reason="no answer"))
    return Result(problem, revision or space.revision, config, time_us, 0.1, 2 * time_us, trials, "nvrtc", "driver")


def file_of(*results, gpu=H100):
    book = Book()
    for result in results:
        book.add(result.problem._replace(gpu=gpu.name), Entry.of(result))
    return dump_book(book, gpu)


def _state_of(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]


def is_running(pid):
    try:
        return _state_of(pid) != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


class Process:
    """A command whose stdout and stderr go to files, so that they can be read while it runs."""

    def __init__(self, start, command, environment, stem):
        self._stdout, self._stderr = stem.with_suffix(".out"), stem.with_suffix(".err")
        with self._stdout.open("w") as out, self._stderr.open("w") as err:
            self._process = start(command, env=environment, cwd=stem.parent, stdout=out, stderr=err)

    def __getattr__(self, name):
        return getattr(self._process, name)

    @property
    def out(self):
        return self._stdout.read_text()

    @property
    def err(self):
        return self._stderr.read_text()

    @property
    def state(self):
        return _state_of(self.pid)

    @property
    def children(self):
        lists = Path(f"/proc/{self.pid}/task").glob("*/children")
        return [int(pid) for path in lists for pid in path.read_text().split()]

    def wait_to_say(self, pattern):
        def said():
            ended = self.poll() is not None
            match = re.search(pattern, self.err)
            assert match or not ended, self.err
            return match

        return wait_for(said)

    def stop(self, number=signal.SIGTERM):
        self.send_signal(number)
        return self.wait(30)


class Server:
    def __init__(self, process, token=None):
        self.process = process
        self.url = process.wait_to_say(r"at (http://\S+)\n")[1]
        self.http = httpx.Client(base_url=self.url, timeout=30)
        self.client = Client(self.url, token=token)
        self.http.get("/healthz").raise_for_status()

    def finish(self, job):
        return wait_for(lambda: (current := self.client.job(job.id)).ended and current)

    def tune(self, *shapes, **options):
        return self.finish(self.client.submit(shapes or None, **options))


class Site:
    """A folder with a database, and the processes that work on it. Leaving the context ends them."""

    def __init__(self, folder, database_url=None):
        self.folder = folder
        self.database_url = database_url or f"sqlite:///{folder / 'tilebook.db'}"
        self._log = folder / "timed.log"
        self._processes = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._processes:
            with suppress(FileNotFoundError):
                for child in process.children if process.poll() is None else ():
                    os.kill(child, signal.SIGKILL)
            process.kill()
            process.wait()

    def start(self, *arguments, gpus=0, seconds=0.0, path=(), fresh=False, **variables):
        """Starts `tilebook`. With `gpus`, it sees that many fake ones, which take `seconds` for each problem.

        A test of the process's memory asks for a `fresh` Python.
        """
        environment = {name: value for name, value in os.environ.items() if not name.startswith("TILEBOOK_")} | {
            "PYTHONPATH": os.pathsep.join(
                map(str, filter(None, [*path, TESTS, TESTS.parent, os.getenv("PYTHONPATH")]))
            ),
            "TILEBOOK_DB": self.database_url,
            "TILEBOOK_CACHE": str(self.folder / "cache"),
            "TMPDIR": str(self.folder),  # where the GPU locks are
            "CUDA_VISIBLE_DEVICES": "",
            "HF_HUB_OFFLINE": "1",
            "FAKE_GPUS": str(gpus),
            "FAKE_SECONDS": str(seconds),
            "FAKE_LOG": str(self._log),
        }
        program = [str(TESTS / "cli" / "fake_gpus.py")] if gpus else ["-m", "tilebook"]
        command = [sys.executable, *program, *map(str, arguments)]
        # A fork has done its imports, so it can stand in only where nothing could change those.
        fresh = fresh or any(Path(folder, "sitecustomize.py").exists() for folder in path)
        can_fork = not fresh and all(name.startswith(("TILEBOOK_", "FAKE_")) for name in variables)
        start = Fork if can_fork else subprocess.Popen
        process = Process(start, command, environment | variables, self.folder / f"process-{len(self._processes)}")
        self._processes.append(process)
        return process

    def run(self, *arguments, **options):
        process = self.start(*arguments, **options)
        process.wait(120)
        return process

    def serve(self, port=0, **options):
        return Server(self.start("serve", "--port", port, **options), options.get("TILEBOOK_TOKEN"))

    def worker(self, device=0, **options):
        return self.start("worker", "--device", device, gpus=device + 1, **options)

    @contextmanager
    def hold(self, m):
        """Fake GPUs stall on this m until the context ends. Yields a function that waits for a new one to do so.

        They stall in its timing, when all earlier results are stored. `"3-check"` stalls in the checks of m = 3.
        """
        gate = self.folder / f"gate-{m}"

        def held_pid():
            mark = wait_for(lambda: next(self.folder.glob(f"held-{m}-*"), None))
            mark.unlink()
            return int(mark.name.rpartition("-")[2])

        gate.touch()
        try:
            yield held_pid
        finally:
            gate.unlink()

    @contextmanager
    def writing(self):
        with open_database(self.database_url) as engine, engine.begin() as connection:
            lock_writes(connection)
            yield connection

    def execute(self, *statements):
        with self.writing() as connection:
            for statement in statements:
                connection.exec_driver_sql(statement)

    def add(self, *results):
        with open_database(self.database_url) as engine, engine.begin() as connection:
            store.add_results(connection, results)

    def count(self, table):
        with open_database(self.database_url) as engine, engine.connect() as connection:
            return len(connection.execute(table.select()).all())

    @property
    def timings(self):
        """How many problems the fake GPUs have timed."""
        return len(self.timed)

    @property
    def timed(self):
        """Those problems as text, in order."""
        return self._log.read_text().splitlines() if self._log.exists() else []
