"""The labelling page's server: on loopback, for whoever has the token, and for one data set."""

import json
import secrets
import socket
from collections.abc import Callable
from pathlib import Path

import uvicorn
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import Route

from covey.commands.label.page import LabellingPage
from covey.commands.label.result import Labelling
from covey.report.page import template
from covey.runtime.arguments import argument
from covey.runtime.errors import InputError

_LONGEST_BODY = 1_000_000
_WRONG_ADDRESS = "Open the address that covey label printed."
_HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def serve(labelling: Labelling, ready: Callable[[str], object], port: int = 0) -> list[Path] | None:
    """Serve until Finish has written the results, and list them, or until Ctrl-C.

    `ready` is given the address to open.
    """
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except (OSError, OverflowError) as error:
        raise InputError(
            f"Port {port} cannot be used ({error}). Leave {argument('port')} out for a free one."
        ) from error
    port, token, page = (
        listener.getsockname()[1],
        secrets.token_urlsafe(24),
        LabellingPage(labelling),
    )
    hosts = f"127.0.0.1:{port}", f"localhost:{port}"

    def allowed(request: Request) -> bool:
        host, given = request.headers.get("host"), request.query_params.get("token", "")
        own = host in hosts and request.headers.get("origin", f"http://{host}") == f"http://{host}"
        return own and secrets.compare_digest(given.encode(), token.encode())

    async def show(request: Request) -> Response:
        if not allowed(request):
            return Response(_WRONG_ADDRESS, 403, _HEADERS)
        nonce = secrets.token_urlsafe(16)
        policy = (
            "default-src 'none'; img-src 'self' data:; connect-src 'self'; "
            f"style-src 'nonce-{nonce}'; script-src 'nonce-{nonce}'; "
            "form-action 'none'; frame-ancestors 'none'"
        )
        return HTMLResponse(
            template("label.html").render(nonce=nonce),
            200,
            _HEADERS | {"Content-Security-Policy": policy},
        )

    async def act(request: Request) -> Response:
        """Runs on the event loop itself, so that actions happen one at a time."""
        if not allowed(request):
            return JSONResponse({"error": _WRONG_ADDRESS}, 403, _HEADERS)
        try:
            reply = page.act(request.path_params["action"], await _body(request))
        except InputError as error:
            reply = {"error": str(error)}
        server.should_exit = page.written is not None
        status = 400 if "error" in reply else 200
        return Response(json.dumps(reply), status, _HEADERS, "application/json")

    def picture(request: Request) -> Response:
        """Runs on a thread of its own, so that decoding a large photo holds up no answer."""
        if not allowed(request):
            return Response(None, 403, _HEADERS)
        try:
            contents, kind = page.picture(**request.path_params)
        except InputError:
            return Response(None, 404, _HEADERS)
        headers = _HEADERS | {"Cache-Control": "private, max-age=3600"}
        return Response(contents, 200, headers, f"image/{kind}")

    routes = [
        Route("/", show),
        Route("/picture/{size}/{row:int}", picture),
        Route("/{action}", act, methods=["POST"]),
    ]
    app = Starlette(routes=routes)
    server = uvicorn.Server(
        uvicorn.Config(
            app, log_config=None, log_level="error", lifespan="off", timeout_graceful_shutdown=1
        )
    )
    with listener:
        ready(f"http://{hosts[0]}/?token={token}")
        server.run([listener])
    return page.written


async def _body(request: Request) -> dict[str, object]:
    body = b""
    async for piece in request.stream():
        if len(body := body + piece) > _LONGEST_BODY:
            raise InputError("The request is too long.")
    try:
        return dict(json.loads(body or "{}"))
    except (ValueError, TypeError, RecursionError):
        raise InputError("The request is not a JSON object.") from None
