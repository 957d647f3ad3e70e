"""Refuses a body that is small enough in bytes, but would take far more memory and time once it is parsed."""

from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tilebook.service import limits


def limit_containers(app: ASGIApp) -> ASGIApp:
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
