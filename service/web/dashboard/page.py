"""Serves the files in `static` as they are, and the key's fields as `key.js`. None holds data, or needs a token."""

import json
from pathlib import Path

from fastapi import APIRouter, HTTPException, Response

from tilebook.tuner.books.problem import FIELDS

_FOLDER = Path(__file__).with_name("static")
# Browsers refuse a module of another type, and some systems' tables of types are wrong about JavaScript.
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_HEADERS = {
    # The page holds a token, so nothing but its own files may run in it, and no other page may frame it.
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    # After an upgrade, cached modules would meet new ones.
    "Cache-Control": "no-cache",
}


def page_routes() -> APIRouter:
    router = APIRouter(include_in_schema=False)
    files = {path.name: (path.read_bytes(), _TYPES[path.suffix]) for path in _FOLDER.iterdir() if path.suffix in _TYPES}
    files["key.js"] = f"export const KEY = {json.dumps(list(FIELDS))};\n".encode(), _TYPES[".js"]

    @router.get("/static/{name}")
    async def static_file(name: str) -> Response:
        if name not in files:
            raise HTTPException(404)
        content, media_type = files[name]
        return Response(content, headers=_HEADERS, media_type=media_type)

    @router.get("/")
    async def page() -> Response:
        return await static_file("index.html")

    return router
