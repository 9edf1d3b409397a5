"""The labelling page's server: on loopback, for whoever has the token, and for one data set."""

import json
import secrets
import socket
from collections.abc import Callable

import uvicorn
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import Route

from covey.commands.label.page import LabellingPage
from covey.commands.label.result import Labelling
from covey.report.page import template
from covey.runtime.errors import InputError

_LONGEST_BODY = 10_000
_HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def serve(labelling: Labelling, ready: Callable[[str], object], port: int = 0) -> None:
    """Serve until the page says that it is finished. `ready` is given the address to open."""
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except (OSError, OverflowError) as error:
        raise InputError(
            f"Port {port} cannot be used ({error}). Leave --port out for a free one."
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
            return Response("Open the address that covey label printed.", 403, _HEADERS)
        nonce = secrets.token_urlsafe(16)
        policy = (
            f"default-src 'none'; img-src data:; connect-src 'self'; style-src 'nonce-{nonce}'; "
            f"script-src 'nonce-{nonce}'; form-action 'none'; frame-ancestors 'none'"
        )
        return HTMLResponse(
            template("label.html").render(nonce=nonce),
            200,
            _HEADERS | {"Content-Security-Policy": policy},
        )

    async def act(request: Request) -> Response:
        """Runs on the event loop itself, so that actions happen one at a time."""
        if not allowed(request):
            return JSONResponse(
                {"error": "Open the address that covey label printed."}, 403, _HEADERS
            )
        try:
            given = await _body(request)
            if request.path_params["action"] == "finish":
                server.should_exit = True
                return JSONResponse({}, 200, _HEADERS)
            return JSONResponse(page.act(request.path_params["action"], given), 200, _HEADERS)
        except InputError as error:
            return JSONResponse(
                {"error": str(error).encode(errors="replace").decode()}, 400, _HEADERS
            )

    app = Starlette(routes=[Route("/", show), Route("/{action}", act, methods=["POST"])])
    server = uvicorn.Server(
        uvicorn.Config(
            app, log_config=None, log_level="error", lifespan="off", timeout_graceful_shutdown=1
        )
    )
    with listener:
        ready(f"http://{hosts[0]}/?token={token}")
        server.run([listener])


async def _body(request: Request) -> dict[str, object]:
    body = b""
    async for piece in request.stream():
        if len(body := body + piece) > _LONGEST_BODY:
            raise InputError("The request is too long.")
    try:
        return dict(json.loads(body or "{}"))
    except (ValueError, TypeError, RecursionError):
        raise InputError("The request is not a JSON object.") from None
