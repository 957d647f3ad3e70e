"""Serves the page's files as they are, and the API's docs. None holds data, needs a token, or uses another host."""

import json
from importlib import resources
from pathlib import Path

from fastapi import APIRouter, HTTPException, Response
from fastapi.openapi.docs import get_swagger_ui_html

from tilebook.tuner.books.problem import FIELDS
from tilebook.tuner.ops import OPS

_FOLDER = Path(__file__).with_name("static")
_SWAGGER = ("swagger-ui-bundle.js", "swagger-ui.css")
# Browsers refuse a module of another type, and some systems' tables of types are wrong about JavaScript.
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_HEADERS = {
    # The page holds a token, so nothing but its own files may run in it, and no other page may frame it.
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    # After an upgrade, cached modules would meet new ones.
    "Cache-Control": "no-cache",
}


def _key_module() -> str:
    defaults = {name: [f"{part}={field.default}" for part, field in op.variant.items()] for name, op in OPS.items()}
    return f"export const KEY = {json.dumps(list(FIELDS))};\nexport const VARIANT_DEFAULTS = {json.dumps(defaults)};\n"


def page_routes() -> APIRouter:
    """Every address in a page is relative, so that it works under any prefix that a proxy adds."""
    router = APIRouter(include_in_schema=False)
    paths = (path for path in _FOLDER.rglob("*") if path.suffix in _TYPES)
    files = {path.relative_to(_FOLDER).as_posix(): path.read_bytes() for path in paths}
    files["lib/key.js"] = _key_module().encode()
    files |= {name: (resources.files("fastapi_swagger.resources") / name).read_bytes() for name in _SWAGGER}

    @router.get("/static/{name:path}")
    async def static_file(name: str) -> Response:
        if name not in files:
            raise HTTPException(404)
        return Response(files[name], headers=_HEADERS, media_type=_TYPES[Path(name).suffix])

    @router.get("/")
    async def page() -> Response:
        return await static_file("index.html")

    @router.get("/docs")
    async def docs() -> Response:
        script, style = (f"static/{name}" for name in _SWAGGER)
        return get_swagger_ui_html(
            openapi_url="openapi.json",
            title="Tilebook",
            swagger_js_url=script,
            swagger_css_url=style,
            swagger_favicon_url="static/icon.svg",
        )

    return router
