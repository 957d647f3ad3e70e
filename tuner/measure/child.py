"""An object that lives in a child process, where a crash or a hang costs one call."""

import functools
import gc
import os
import pkgutil
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

from tilebook.kernels.errors import CompileError, InputError, TilebookError

Method = str | Callable[..., Any]
"""The name of one of the object's methods, or a module's function that takes the object first."""

_START_SECONDS = 300.0  # torch can take minutes to import from a cold network disk
_MAX_STARTS = 3

# These leave the child sound. After any other error its CUDA context may be broken, so it ends.
_HARMLESS = (InputError, CompileError)


class Crashed(TilebookError):
    """The child died during a call."""


class Hung(Crashed):
    """The child missed its deadline, and was killed."""


class CannotStart(TilebookError):
    """The child died before it could take a call, so no candidate is to blame."""


class Child:
    """Calls methods of `factory(*arguments)`, where `factory` is `module:name`. After a crash it starts afresh."""

    def __init__(self, factory: str, *arguments: object) -> None:
        self._recipe = factory, arguments
        self._process: subprocess.Popen[bytes] | None = None
        self._ready = False
        self._owed = 0
        self._killed = False

    @property
    def is_ready(self) -> bool:
        """Whether a call would not have to wait for it to start."""
        return self._process is not None and self._ready

    def start(self) -> None:
        """Lets the child get ready in the background. A call does this if nobody has."""
        if self._process is not None:
            return
        self._killed = False
        ours, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(theirs.fileno())],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
                # Ctrl-C is for the parent, which then decides. A session would do that too, but Linux may give each
                # session an equal share of the cores, whatever its niceness.
                process_group=0,
            )
        self._connection, self._ready = Connection(ours.detach()), False
        with suppress(OSError):  # if it is dead already, its first reply says so
            self._connection.send(self._recipe)

    def call(self, method: Method, *arguments: object, seconds: float) -> Any:
        self.send(method, [arguments])
        return self.receive(seconds)

    def send(self, method: Method, calls: Sequence[tuple[object, ...]]) -> None:
        """Has the child make these calls without waiting for us in between. The first that fails is the last."""
        if self._owed:  # their replies must not be taken for these calls'
            self.close()
        self._get_ready()
        self._owed = len(calls)
        with suppress(OSError):  # the reply says what became of it
            self._connection.send((method, calls))

    def receive(self, seconds: float) -> Any:
        """The outcome of the next call of those that were sent."""
        value = self._reply(seconds)
        self._owed -= 1
        return value

    def kill(self) -> None:
        """Ends the call in progress with `Crashed`. Any thread may call this."""
        if process := self._process:
            self._killed = True
            process.kill()

    def close(self) -> int | None:
        """Returns the child's exit status, if there was a child."""
        process, self._process, self._owed = self._process, None, 0
        if process is None:
            return None
        process.kill()
        process.communicate()
        self._connection.close()
        return process.returncode

    def _get_ready(self) -> None:
        """A child that dies as it starts is tried again, since the cause may pass, as a shortage of memory does."""
        for attempt in range(1, _MAX_STARTS + 1):
            self.start()
            try:
                if not self._ready:
                    self._reply(_START_SECONDS)
            except Crashed as error:
                if self._killed or isinstance(error, Hung) or attempt == _MAX_STARTS:
                    raise CannotStart(f"could not start {self._recipe[0]}: {error}") from error
            else:
                self._ready = True
                return

    def _reply(self, seconds: float) -> Any:
        try:
            if not self._connection.poll(seconds):
                raise Hung(f"no answer within {seconds:.0f} s")
            value, error = self._connection.recv()
        except (EOFError, OSError):
            status = self.close() or 0
            cause = f"by {signal.Signals(-status).name}" if status < 0 else f"with status {status}"
            raise Crashed(f"its process was ended {cause}") from None
        except BaseException:  # a late reply must not be taken for the next call's
            self.close()
            raise
        if isinstance(error, Crashed):
            self.close()
        if error:
            self._owed = 0
            raise error
        return value


def _exit_with_parent() -> None:
    """The parent holds the other end of stdin and never writes, so this returns when it dies, however it does."""
    os.read(0, 1)
    os._exit(1)


def _serve(connection: Connection) -> None:
    signal.signal(signal.SIGTTOU, signal.SIG_IGN)  # or under `stty tostop`, printing a warning would stop it
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    try:
        factory, arguments = connection.recv()
        gc.disable()  # what is imported stays to the end, so it is not searched for garbage now or later
        target = pkgutil.resolve_name(factory)(*arguments)
        gc.freeze()
        gc.enable()
        connection.send((None, None))
        while True:
            method, calls = connection.recv()
            function = getattr(target, method) if isinstance(method, str) else functools.partial(method, target)
            try:
                for arguments in calls:
                    connection.send((function(*arguments), None))
            except _HARMLESS as error:
                connection.send((None, error))
    except Exception as error:
        first_line = str(error).strip().partition("\n")[0]
        with suppress(OSError):
            connection.send((None, Crashed(f"{type(error).__name__}: {first_line}")))
    os._exit(1)  # an orderly exit would wait for the GPU


if __name__ == "__main__":
    # Under its real name, so that the parent can unpickle the errors that are defined here.
    pkgutil.resolve_name(f"{__spec__.name}:_serve")(Connection(int(sys.argv[1])))
