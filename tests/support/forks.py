"""Starts `tilebook` by forking a process that has imported it. A fresh service spends two seconds on its imports."""

import atexit
import functools
import gc
import json
import os
import runpy
import signal
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

_one_request = threading.Lock()


class Fork:
    """What the tests use of `subprocess.Popen`, for a command that is `python -m MODULE ...` or `python FILE ...`."""

    def __init__(self, command, *, env, cwd, stdout, stderr):
        self.args, self.returncode = command, None
        self.pid = _ask(start=[command[1:], env, str(cwd), stdout.name, stderr.name])

    def poll(self):
        if self.returncode is None:
            self.returncode = _ask(poll=self.pid)
        return self.returncode

    def wait(self, timeout=float("inf")):
        deadline = time.monotonic() + timeout
        while self.poll() is None:
            if time.monotonic() > deadline:
                raise subprocess.TimeoutExpired(self.args, timeout)
            time.sleep(0.01)
        return self.returncode

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)

    def kill(self):
        self.send_signal(signal.SIGKILL)


def _ask(**request):
    with _one_request:
        print(json.dumps(request), file=_server().stdin, flush=True)
        return json.loads(_server().stdout.readline())


@functools.cache
def _server():
    kept = {name: value for name, value in os.environ.items() if not name.startswith("TILEBOOK_")}
    environment = kept | {"CUDA_VISIBLE_DEVICES": "", "HF_HUB_OFFLINE": "1"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    server = subprocess.Popen([sys.executable, "-P", __file__], env=environment, **pipes)
    atexit.register(server.communicate)
    return server


def _serve():
    """Returns only in a fork, with what that is to run."""
    import tilebook.cli
    import tilebook.cli.direct
    import tilebook.service.web.server
    import tilebook.service.worker.worker  # noqa: F401
    from tilebook.kernels.runtime.devices import visible_devices
    from tilebook.tuner.books.shipped import shipped_books

    shipped_books()
    visible_devices()
    gc.freeze()
    for request in map(json.loads, sys.stdin):
        if "poll" in request:
            ended, status = os.waitpid(request["poll"], os.WNOHANG)
            reply = os.waitstatus_to_exitcode(status) if ended else None
        elif not (reply := os.fork()):
            return request["start"]
        print(json.dumps(reply), flush=True)
    sys.exit()


def _run(arguments, environment, folder, stdout, stderr):
    for descriptor, path in enumerate((os.devnull, stdout, stderr)):
        with Path(path).open("r+") as file:
            os.dup2(file.fileno(), descriptor)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    tempfile.tempdir = None
    sys.path[:0] = environment["PYTHONPATH"].split(os.pathsep)
    is_module = arguments[0] == "-m"
    sys.argv = arguments[is_module:]
    (runpy.run_module if is_module else runpy.run_path)(sys.argv[0], run_name="__main__")


if __name__ == "__main__":
    gc.disable()
    job = _serve()
    gc.enable()
    _run(*job)
