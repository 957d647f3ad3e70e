"""Gives all ranks of a server one book.

Each rank repeats the norms and the routers, and configs differ in how they round. So ranks on different books could
send one token to different experts, and then add up parts that do not belong together.
"""

import logging
from dataclasses import replace
from typing import Any

from torch import distributed

from tilebook.client.remote.book_source import Found
from tilebook.kernels.gpus import Gpu
from tilebook.tuner.books.bookfile import dump_book, parse_book

log = logging.getLogger("tilebook")

_CHUNK_BYTES = 4 << 20  # torch's TCPStore drops a connection that sends over 8 MiB at once


def shared_book(own: Found, gpu: Gpu) -> Found:
    """The book of whichever rank with this GPU type found one first.

    It goes through the process group's store and not a broadcast, which would wait for a rank that has no Tilebook.
    """
    if not (own.frozen and distributed.is_initialized() and distributed.get_world_size() > 1):
        return own
    world: Any = distributed.group.WORLD  # torch's stubs lack some of a store's methods
    store, key = world.get_group_store(), f"tilebook/{gpu.name}"
    if store.add(f"{key}/ranks", 1) == 1:
        data = dump_book(own.frozen.book, own.frozen.gpu)
        for at in range(0, len(data), _CHUNK_BYTES):
            store.append(f"{key}/book", data[at : at + _CHUNK_BYTES])
        store.set(f"{key}/id", f"{own.frozen.id} {own.origin}")
    book_id, origin = store.get(f"{key}/id").decode().split()
    if book_id == own.frozen.id:
        return own
    log.warning("this rank found book %s, but takes %s, which another rank runs on already", own.frozen.id, book_id)
    return Found(replace(parse_book(store.get(f"{key}/book")), id=book_id), origin)
