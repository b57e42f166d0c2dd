"""The routes. Each is one call of the registry's rules, and a public interface."""

import io
import json
from dataclasses import dataclass
from typing import IO, Annotated, Any, cast

import anyio.from_thread
from fastapi import APIRouter, Body, Depends, Request, Response
from fastapi.responses import FileResponse
from fastapi.security import HTTPBearer

from envmatrix.model.registry import (
    Caller,
    Cleaned,
    Details,
    EventPage,
    Flag,
    Flagging,
    FlagHits,
    Move,
    Pulled,
    Push,
    Pushed,
    Recommendation,
    Run,
    RunPage,
    VersionDiff,
    VersionPage,
)
from envmatrix.registry.rules import RegistryRules


async def _rules(request: Request) -> RegistryRules:
    return RegistryRules(request.app.state.storage, request.app.state.files, request.state.caller)


Registry = Annotated[RegistryRules, Depends(_rules)]

# The middleware checks the token. This only puts it into the OpenAPI description.
router = APIRouter(prefix="/api/v1", dependencies=[Depends(HTTPBearer(auto_error=False))])
_STACK = "/stacks/{group}/{name}"
_VERSION = f"{_STACK}/versions/{{version}}"


@dataclass(frozen=True)
class Target:
    """A target is the version that a tag is to point at."""

    number: int | None


class _Upload(io.RawIOBase):
    """An upload is a request's body as a file, which a route's thread can read."""

    def __init__(self, request: Request) -> None:
        self._chunks = request.stream()

    def read(self, size: int = -1) -> bytes:
        async def next_chunk() -> bytes:
            return await anext(self._chunks, b"")

        return anyio.from_thread.run(next_chunk)


@router.get("/whoami")
def whoami(registry: Registry) -> Caller:
    return registry.whoami()


@router.get("/versions")
def list_versions(
    registry: Registry, search: str = "", latest: bool = False, after: str | None = None
) -> VersionPage:
    """One page. Pass its `next` as `after` for the following one."""
    return registry.versions(search, latest=latest, after=after)


@router.post(f"{_STACK}/versions", status_code=201)
def push(registry: Registry, group: str, name: str, body: Push, response: Response) -> Pushed:
    """Store the next version. If one has this content, the answer is 200 with that one."""
    pushed = registry.push(f"{group}/{name}", body)
    response.status_code = 201 if pushed.is_new else 200
    return pushed


@router.get(f"{_STACK}/versions")
def history(registry: Registry, group: str, name: str, after: str | None = None) -> VersionPage:
    """One page of a name's versions, newest first."""
    return registry.history(f"{group}/{name}", after)


@router.get("/diff")
def compare(registry: Registry, before: str, after: str) -> VersionDiff:
    """The rows of `envmatrix diff` for two versions, each written like vision/baseline@3."""
    return registry.compare(before, after)


@router.get(_VERSION)
def show(registry: Registry, group: str, name: str, version: str) -> Details:
    """`version` is a number, a tag or `latest`."""
    return registry.show(f"{group}/{name}@{version}")


@router.get(f"{_VERSION}/pin")
def pull(registry: Registry, group: str, name: str, version: str) -> Pulled:
    return registry.pull(f"{group}/{name}@{version}")


@router.get(f"{_VERSION}/files/{{sha256}}")
def download(registry: Registry, group: str, name: str, version: str, sha256: str) -> FileResponse:
    path = registry.file_path(f"{group}/{name}@{version}", sha256)
    response = FileResponse(path, media_type="application/octet-stream")
    response.chunk_size = 1 << 20
    return response


@router.put(f"{_STACK}/tags/{{tag}}")
def move_tag(registry: Registry, group: str, name: str, tag: str, body: Target) -> Move:
    """A `number` of null takes the tag away."""
    return registry.tag(f"{group}/{name}", tag, body.number)


@router.post(f"{_STACK}/tags/{{tag}}/undo")
def undo_move(registry: Registry, group: str, name: str, tag: str) -> Move:
    return registry.undo(f"{group}/{name}", tag)


@router.get("/files/{sha256}")
def has_file(registry: Registry, sha256: str) -> bool:
    return registry.has_file(sha256)


@router.put("/files/{sha256}")
def upload(registry: Registry, sha256: str, request: Request) -> bool:
    """The body is the file. Nobody can download it until a push names it."""
    registry.add_file(sha256, cast(IO[bytes], _Upload(request)))
    return True


@router.post("/groups/{group}/runs", status_code=201)
def push_run(registry: Registry, group: str, document: Annotated[dict[str, Any], Body()]) -> Run:
    """The body is a run's JSON document, with its `command` and its `host`."""
    return registry.add_run(group, document)


@router.get("/runs")
def list_runs(
    registry: Registry,
    hardware: str | None = None,
    driver: str | None = None,
    after: str | None = None,
) -> RunPage:
    return registry.runs(hardware, driver, after)


@router.get("/runs/{id}")
def get_run(registry: Registry, id: str) -> Response:
    return Response(json.dumps(registry.run(id)), media_type="application/json")


@router.get("/recommendation")
def recommend(registry: Registry, hardware: str, driver: str | None = None) -> Recommendation:
    return registry.recommend(hardware, driver)


@router.get("/flags")
def list_flags(registry: Registry) -> tuple[Flag, ...]:
    return registry.flags()


@router.get("/flag-hits")
def flag_hits(registry: Registry) -> tuple[FlagHits, ...]:
    """Each flag, with the first versions that it hits. A search for flag=ID finds them all."""
    return registry.flag_hits()


@router.post("/flags", status_code=201)
def flag(registry: Registry, body: Flagging) -> Flag:
    return registry.flag(body)


@router.delete("/flags/{id}")
def withdraw(registry: Registry, id: int) -> Flag:
    return registry.withdraw(id)


@router.get("/audit")
def audit(registry: Registry, after: str | None = None) -> EventPage:
    return registry.audit(after)


@router.post("/clean")
def clean(registry: Registry) -> Cleaned:
    """Remove the files that no version names, once they are a day old."""
    return registry.clean()
