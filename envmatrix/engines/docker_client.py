"""Reaching the Docker engine, and saying why it cannot be reached."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager

import docker
import requests
import urllib3

from envmatrix.errors import Unavailable

CONTAINER_LABEL = "org.envmatrix.container"

_TIMEOUT = 3600  # the engine is silent while it writes a layer of several gigabytes
_WITHOUT = "--backend apptainer and --backend venv need no Docker"


def owner() -> str:
    """This user on this host, since an engine may serve several of each."""
    return f"{os.getuid()}@{os.uname().nodename}"


def connect() -> docker.APIClient:
    try:
        api: docker.APIClient = docker.from_env(timeout=30).api
    except docker.errors.DockerException as error:
        if "Permission denied" in str(error):
            raise Unavailable(
                f"you have no permission to use the Docker engine at {_address()}",
                f"ask to be added to the docker group, and log in again; {_WITHOUT}",
            ) from None
        raise Unavailable(
            f"no Docker engine answers at {_address()}",
            f"start it, or set DOCKER_HOST; {_WITHOUT}",
        ) from None
    api.timeout = _TIMEOUT
    return api


@contextmanager
def asking(doing: str, hint: str | None = None) -> Iterator[None]:
    try:
        yield
    except docker.errors.APIError as error:
        raise refusal(doing, str(error.explanation), hint) from None
    except (requests.RequestException, urllib3.exceptions.HTTPError, ConnectionError):
        raise gone(doing) from None


def refusal(doing: str, reason: str, hint: str | None = None) -> Unavailable:
    if "could not select device driver" in reason or "failed to discover GPU vendor" in reason:
        return Unavailable(
            "Docker cannot pass the GPU to a container: it has no NVIDIA runtime",
            f"have the NVIDIA Container Toolkit installed, and Docker restarted; {_WITHOUT}",
        )
    if "no space left" in reason:
        hint = "free some of Docker's disk, with `envmatrix gc --all` for one"
    return Unavailable(f"Docker cannot {doing}: {' '.join(reason.split())}", hint)


def gone(doing: str) -> Unavailable:
    return Unavailable(
        f"the Docker engine at {_address()} stopped answering when asked to {doing}",
        "restart it; the same command goes on from here",
    )


def _address() -> str:
    return os.environ.get("DOCKER_HOST") or "/var/run/docker.sock"
