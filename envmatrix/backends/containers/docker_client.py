"""Reaching the Docker engine, and saying why it cannot be reached."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager

import docker
import requests
import urllib3
from docker import auth
from docker.context.config import get_current_context_name
from docker.utils.config import find_config_file, load_general_config

from envmatrix.errors import Unavailable

CONTAINER_LABEL = "org.envmatrix.container"

_TIMEOUT = 3600  # the engine is silent while it writes a layer of several gigabytes
_WITHOUT_DOCKER = "--backend apptainer and --backend venv need no Docker"


def owner() -> str:
    """This user on this host, since an engine may serve several of each."""
    return f"{os.getuid()}@{os.uname().nodename}"


def host() -> str:
    """The engine's address, as `docker` finds it: by DOCKER_HOST, or else by its context."""
    if address := os.environ.get("DOCKER_HOST"):
        return address
    name = os.environ.get("DOCKER_CONTEXT") or get_current_context_name() or "default"
    try:
        context = docker.ContextAPI.get_context(name)
    except Exception:  # the SDK raises no narrower class for a damaged context
        context = None
    # The SDK would go on to the default engine, which is not the one that the user chose.
    if not (context and context.Host):
        raise Unavailable(
            f"Docker's context {name!r} is missing or damaged",
            "choose another with `docker context use`, or set DOCKER_HOST",
        )
    return str(context.Host)


def connect() -> docker.APIClient:
    address = host()
    _check_configuration()
    try:
        api: docker.APIClient = docker.from_env(timeout=30).api
    except docker.errors.DockerException as error:
        if "Permission denied" in str(error):
            raise Unavailable(
                f"you have no permission to use the Docker engine at {address}",
                f"ask to be added to the docker group, and log in again; {_WITHOUT_DOCKER}",
            ) from None
        raise Unavailable(
            f"no Docker engine answers at {address}",
            f"start it, or set DOCKER_HOST; {_WITHOUT_DOCKER}",
        ) from None
    api.timeout = _TIMEOUT
    # The SDK runs every credential helper before a build. Ours start from an image that the engine
    # has, so they need no login, and there is no public way to say so.
    api._set_auth_headers = lambda headers: None  # type: ignore[attr-defined]
    return api


def _check_configuration() -> None:
    try:
        auth.load_config(config_dict=load_general_config())
    except (docker.errors.InvalidConfigFile, ValueError, TypeError, AttributeError):
        raise Unavailable(
            f"the logins in Docker's {find_config_file()!s} cannot be read",
            "correct its `auths`, or remove them and run `docker login` again",
        ) from None


@contextmanager
def explained(doing: str, hint: str | None = None) -> Iterator[None]:
    """Turn the SDK's errors in the block into ours, which say what was being done."""
    try:
        yield
    except docker.errors.APIError as error:
        raise refusal(doing, str(error.explanation), hint) from None
    except docker.errors.DockerException as error:
        raise refusal(doing, str(error), hint) from None
    except (requests.RequestException, urllib3.exceptions.HTTPError, ConnectionError):
        raise gone(doing) from None


def refusal(doing: str, reason: str, hint: str | None = None) -> Unavailable:
    if "could not select device driver" in reason or "failed to discover GPU vendor" in reason:
        return Unavailable(
            "Docker cannot pass the GPU to a container: it has no NVIDIA runtime",
            f"have the NVIDIA Container Toolkit installed, and Docker restarted; {_WITHOUT_DOCKER}",
        )
    if "no space left" in reason:
        hint = "free some of Docker's disk, with `envmatrix gc --all` for one"
    return Unavailable(f"Docker cannot {doing}: {' '.join(reason.split())}", hint)


def gone(doing: str) -> Unavailable:
    return Unavailable(
        f"the Docker engine at {host()} stopped answering when asked to {doing}",
        "restart it; the same command goes on from here",
    )
