"""Refuses a body that has too many bytes, or would take far more memory and time once it is parsed."""

from starlette.exceptions import HTTPException
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tilebook.service import limits
from tilebook.tuner.books.files import MAX_BYTES

_BOOK_PATHS = frozenset({"/v1/book", "/v1/book/unknown"})


def limit_bodies(app: ASGIApp) -> ASGIApp:
    """A book may be as large as any that is exported. Its own reader bounds what it takes to parse."""
    for_books = RequestBodyLimitMiddleware(app, MAX_BYTES)
    for_others = RequestBodyLimitMiddleware(_limit_containers(app), limits.MAX_BODY_BYTES)

    async def limited(scope: Scope, receive: Receive, send: Send) -> None:
        await (for_books if scope.get("path") in _BOOK_PATHS else for_others)(scope, receive, send)

    return limited


def _limit_containers(app: ASGIApp) -> ASGIApp:
    async def limited(scope: Scope, receive: Receive, send: Send) -> None:
        count = 0

        async def counting() -> Message:
            nonlocal count
            message = await receive()
            part = message.get("body", b"")
            count += part.count(b"{") + part.count(b"[")
            if count > limits.MAX_BODY_CONTAINERS:
                raise HTTPException(413, f"a body may hold {limits.MAX_BODY_CONTAINERS:,} objects and lists at most")
            return message

        await app(scope, counting, send)

    return limited
