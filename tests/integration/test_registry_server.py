"""What only the server has: roles, limits, pages, and staying sound."""

import itertools
import random
import re
import socket
import subprocess
import threading
import time
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import urlsplit

import pytest
import requests
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from support.registries import DATA, DATABASES, SHA256, fill, pin, push, registry_json, run
from support.waiting import wait_for

from envmatrix.errors import Forbidden, Unreachable
from envmatrix.server import login, pages
from envmatrix.server.tables import METADATA

LISTS = ("/", "/stacks", "/runs", "/flags", "/grid")

served = pytest.mark.parametrize("lab", DATABASES, indirect=True)


def ask(lab, method, path, token=None, **sent):
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    return requests.request(
        method, lab.address + path, headers=headers, allow_redirects=False, **sent
    )


class Access(NamedTuple):
    """What a route asks of its caller, and the arguments of a valid request to it."""

    least_role: str | None
    needs_group: bool
    arguments: dict


def access(least_role, **arguments):
    return Access(least_role, needs_group=False, arguments=arguments)


def group_access(least_role, **arguments):
    return Access(least_role, needs_group=True, arguments=arguments)


@served
def test_every_route_against_every_role(lab, group):
    run_id, flag_id = fill(lab.open(), group)
    stack = "/api/v1/stacks/{group}/{name}"
    version = stack + "/versions/{version}"
    base = f"{group}/base"
    routes = {
        ("GET", "/health"): access(None),
        ("GET", "/login"): access(None),
        ("GET", "/api/v1/whoami"): access("reader"),
        ("GET", "/api/v1/versions"): access("reader"),
        ("GET", version): group_access("reader"),
        ("GET", f"{version}/pin"): group_access("reader"),
        ("GET", f"{version}/files/{{sha256}}"): group_access("reader"),
        ("GET", "/api/v1/runs"): access("reader"),
        ("GET", "/api/v1/runs/{id}"): group_access("reader"),
        ("GET", "/api/v1/recommendation"): access("reader", params={"hardware": "GPU A note"}),
        ("GET", "/api/v1/flags"): access("reader"),
        ("GET", "/api/v1/flag-hits"): access("reader"),
        ("GET", f"{stack}/versions"): group_access("reader"),
        ("GET", "/api/v1/diff"): group_access("reader", params={"before": base, "after": base}),
        **{("GET", page): access("reader") for page in LISTS},
        ("GET", "/stacks/{group}/{name}"): group_access("reader"),
        ("GET", "/runs/{id}"): group_access("reader"),
        ("GET", "/diff"): group_access("reader", params={"before": base, "after": base}),
        ("POST", f"{stack}/versions"): group_access("writer", json={"pin": pin()}),
        ("PUT", f"{stack}/tags/{{tag}}"): group_access("writer", json={"number": 2}),
        ("POST", f"{stack}/tags/{{tag}}/undo"): group_access("writer"),
        ("GET", "/api/v1/files/{sha256}"): access("writer"),
        ("PUT", "/api/v1/files/{sha256}"): access("writer", data=DATA),
        ("POST", "/api/v1/groups/{group}/runs"): group_access("writer", json=run("2.1.0", "G", 2)),
        ("POST", "/api/v1/flags"): group_access("writer", json={"target": base, "reason": "x"}),
        ("DELETE", "/api/v1/flags/{id}"): group_access("admin"),  # it is the admin's own flag
        ("GET", "/api/v1/audit"): access("admin"),
        ("POST", "/api/v1/clean"): access("admin"),
    }
    described = ask(lab, "GET", "/openapi.json").json()["paths"]
    known = {(method.upper(), path) for path in described for method in described[path]}
    for route in (*login.router.routes, *pages.router.routes):
        known |= {(method, route.path) for method in route.methods}
    assert known - set(routes) == {("POST", "/login"), ("POST", "/logout")}

    roles = [None, "reader", "writer", "admin"]
    callers = [  # the role, its token, and whether that is for the group
        (None, None, True),
        ("writer", lab.token_for("writer", "elsewhere"), False),
        ("reader", lab.token_for("reader"), True),
        ("writer", lab.token_for("writer", group), True),
        ("admin", lab.token, True),
    ]
    values = {"group": group, "name": "base", "version": 1, "sha256": SHA256, "tag": "new"}
    for (method, path), route in routes.items():
        filled = path.format(**values, id=flag_id if "flags" in path else run_id)
        for role, token, is_member in callers:
            response = ask(lab, method, filled, token, **route.arguments)
            has_role = roles.index(role) >= roles.index(route.least_role)
            if has_role and (is_member or not route.needs_group):
                assert response.status_code in (200, 201), (method, path, role, response.text)
                if not is_member:
                    assert group not in response.text, path
            else:
                refusals = (403, 404) if role else (401,)
                assert response.status_code in refusals, (method, path, role)


@served
def test_a_bad_request_gets_a_4xx_with_its_reason(lab, group):
    path = f"/api/v1/stacks/{group}/base/versions"
    valid = {"json": {"pin": pin()}}
    cases = [
        ("POST", path, {"json": {"pin": "x"}}, 422, "not a pin"),
        ("POST", path, {"json": {"pin": 1}}, 422, "body.pin"),
        ("POST", path, {"json": {"pin": pin(), "note": "\ud800"}}, 422, "control characters"),
        ("POST", path, {"json": {"pin": pin(more='[env]\nA = "\\u0000"')}}, 422, "damaged"),
        ("POST", path, {"data": b"x" * 10_000_001}, 413, "over the limit"),
        ("POST", path, {"data": iter([b"x" * 1_000_000] * 11)}, 413, "over the limit"),
        ("POST", "/api/v1/stacks/a/..%5C..%5Cb/versions", valid, 422, "not a name"),
        ("POST", "/api/v1/stacks/a/..%2F..%2Fb/versions", valid, 404, "Not Found"),
        ("PUT", f"/api/v1/files/{'2' * 64}", {"data": DATA}, 422, "hash is"),
        ("GET", "/api/v1/versions?search=%00", {}, 422, "control characters"),
        ("GET", "/api/v1/runs?after=1e99", {}, 422, "earlier page"),
        ("GET", f"{path}/99999999999999999999", {}, 404, "has no"),
    ]
    for method, address, sent, code, reason in cases:
        response = ask(lab, method, address, lab.token, **sent)
        assert response.status_code == code, response.text
        assert reason in response.json()["error"]
    assert lab.open().versions(group).versions == ()


@served
def test_an_upload_that_is_cut_off_leaves_nothing(lab):
    sha256 = "3" * 64
    parts = urlsplit(lab.address)
    head = (
        f"PUT /api/v1/files/{sha256} HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {lab.token}\r\n"
    )
    with socket.create_connection((parts.hostname, parts.port)) as connection:
        connection.sendall(f"{head}Content-Length: 9999\r\n\r\nsome".encode())
        wait_for(lambda: list(lab.folder.rglob("*.draft")))
    wait_for(lambda: not list(lab.folder.rglob("*.draft")))
    assert not lab.open().has_file(sha256)


def test_tokens_are_hashed_expire_and_are_revoked_and_bad_ones_are_limited(own):
    lab = own("sqlite")
    token = lab.host("registry", "token", "create", "student", "--role", "writer").stdout
    assert re.fullmatch(r"\S{40,}\n", token)
    brief = lab.host(
        "registry", "token", "create", "guest", "--role", "reader", "--expires", "0.1s"
    ).stdout
    assert lab.open(token).whoami().user == "student"
    stored = (lab.folder / "registry.db").read_bytes()
    assert token.strip().encode() not in stored
    assert lab.token.encode() not in stored
    lab.host("registry", "token", "revoke", "student")
    for secret, state in ((token, "revoked"), (brief, "expired")):
        with pytest.raises(Forbidden, match=state):
            lab.open(secret).whoami()
    codes = [ask(lab, "GET", "/api/v1/whoami", "guess").status_code for _ in range(9)]
    assert codes == [401] * 8 + [429]
    assert ask(lab, "POST", "/login", data={"token": "guess"}).status_code == 429
    actions = [event.action for event in lab.open().audit(None).events[:2]]
    assert actions == ["revoke token", "create token"]


def test_an_open_server_on_tls_is_read_by_anyone_and_written_by_nobody(cli, own):
    key = cli.folder / "key.pem"
    certificate = cli.folder / "cert.pem"
    subject = ("-subj", "/CN=lab", "-addext", "subjectAltName=IP:127.0.0.1")
    making = ["openssl", "req", "-x509", "-nodes", "-newkey", "rsa:2048", *subject]
    subprocess.run([*making, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    lab = own("sqlite", "--open", "--tls-cert", certificate, "--tls-key", key)
    cli.environ["ENVMATRIX_REGISTRY"] = lab.address
    assert lab.address.startswith("https://127.0.0.1:")
    assert "TLS failed" in cli("registry", "list", code=4).stderr
    assert registry_json(cli, "list", SSL_CERT_FILE=certificate)["versions"] == []
    cli.write("envmatrix.lock", pin())
    refused = cli("registry", "push", "a/b", code=4, SSL_CERT_FILE=certificate)
    assert "needs the role writer" in refused.stderr


@pytest.mark.parametrize("kind", DATABASES)
@pytest.mark.parametrize("kills", [2, pytest.param(20, marks=pytest.mark.full)])
def test_no_acknowledged_push_is_lost_to_kill_9(own, kind, kills):
    lab = own(kind)
    acknowledged = {}
    done = threading.Event()
    numbers = itertools.count()
    moments = random.Random(0)

    def load():
        while not done.is_set():
            text = f"2.{next(numbers)}.0"
            with suppress(Unreachable):
                acknowledged[text] = push(lab.open(), "a/b", version=text).version.reference
                continue
            time.sleep(0.1)

    clients = [threading.Thread(target=load) for _ in range(4)]
    for client in clients:
        client.start()
    try:
        for _ in range(kills):
            target = len(acknowledged) + moments.randint(3, 20)
            wait_for(lambda target=target: len(acknowledged) >= target)
            lab.kill()
            lab.start()
            assert "token" not in lab.log
    finally:
        done.set()
        for client in clients:
            client.join()
    registry = lab.open()
    for version, reference in acknowledged.items():
        assert registry.pull(reference).pin == pin(version)


@served
def test_the_migrations_give_the_tables_that_the_code_uses(lab):
    with lab.database.reading() as connection:
        assert compare_metadata(MigrationContext.configure(connection), METADATA) == []
