"""Lets other people's `@triton.autotune` kernels use the book, and adds what they time to it.

It may use `runtime` and `remote`. Only `hook` and `revision` know Triton's internals.
"""

import functools
import logging
import os

from tilebook.client.autotune import library
from tilebook.kernels.errors import InputError

log = logging.getLogger("tilebook")

failure: str | None = None
"""Why the hook could not be installed."""


def share_autotune() -> None:
    """Makes every `@triton.autotune` kernel of this process ask the book before it times anything.

    The book is that of `tilebook.use`, or else of `TILEBOOK_URL` and `TILEBOOK_BOOK`. It is fetched when a kernel
    first needs it, so this call touches no GPU, and the network only to look a book's name up.
    A setting at fault raises `InputError`.
    """
    global failure
    mode = os.environ.get("TILEBOOK_AUTOTUNE", "").strip().lower()
    if mode not in ("", "never"):
        raise InputError("TILEBOOK_AUTOTUNE", f"must be never, or not set, not {mode[:80]!r}")
    library.current()
    try:
        from tilebook.client.autotune import choice, hook

        hook.install(functools.partial(choice.choose, never_time=bool(mode)))
    except Exception as error:  # there is no telling how another Triton differs
        if not failure:
            log.warning("Tilebook does not support this Triton's autotuner, so kernels tune as usual: %r", error)
        failure = f"Tilebook does not support this Triton's autotuner ({error!r})"
