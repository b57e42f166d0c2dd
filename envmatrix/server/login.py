"""Logging in to the pages, and out of them. The cookie holds the token itself."""

import re
from urllib.parse import parse_qs

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse
from starlette.exceptions import HTTPException

from envmatrix.server import error_responses
from envmatrix.server.middleware import COOKIE
from envmatrix.server.rendering import rendered

router = APIRouter(include_in_schema=False)

_COOKIE_SECONDS = 30 * 86400


@router.get("/login")
def login_form(request: Request) -> Response:
    return rendered(request, "login", message=None, next_page="/")


@router.post("/login")
async def login(request: Request) -> Response:
    """However many tries it takes, the reader ends on the page that they came for."""
    form = parse_qs((await request.body()).decode(errors="replace"))
    secret = form.get("token", [""])[0].strip()
    next_page = _on_this_site(form.get("next", [""])[0])
    try:
        await request.app.state.authenticator.authenticate(request, secret)
    except HTTPException as refusal:
        return error_responses.login_page(request, refusal, next_page)
    response = RedirectResponse(next_page, 303)
    is_secure = request.url.scheme == "https"
    response.set_cookie(
        COOKIE, secret, _COOKIE_SECONDS, secure=is_secure, httponly=True, samesite="lax"
    )
    return response


@router.post("/logout")
def logout() -> Response:
    response = RedirectResponse("/", 303)
    response.delete_cookie(COOKIE)
    return response


def _on_this_site(address: str) -> str:
    return address if re.fullmatch(r"/(?![/\\]|log(in|out))[!-~]*", address) else "/"
