"""The user's login to an image registry, as `docker login` stored it."""

from __future__ import annotations

import warnings
from dataclasses import dataclass, field
from typing import Any

from docker import auth
from docker.errors import DockerException


@dataclass(frozen=True)
class DockerLogin:
    """A login holds the credentials for one image registry, or why they could not be had."""

    credentials: dict[str, Any] = field(repr=False)  # empty for none
    problem: str | None = None  # why there are none, if there should have been


def login_for(reference: str) -> DockerLogin:
    """Ask only the credential helper of this image's registry.

    If that fails the request is anonymous, as with `docker` itself, since the image may be public.
    """
    registry, _ = auth.resolve_repository_name(reference)
    logins = auth.load_config()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # the SDK warns of a missing helper, and then raises
            return DockerLogin(logins.resolve_authconfig(registry) or {})
    # The SDK does not check a helper's answer. That answer may hold a secret, so it is not quoted.
    except (DockerException, ValueError, KeyError, TypeError):
        helper = f"docker-credential-{logins.get_credential_store(registry)}"
        return DockerLogin(
            {}, f"{helper}, which Docker's config.json names, is missing or has failed"
        )
