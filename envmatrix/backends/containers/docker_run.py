"""One container as a process: it has this one's streams and signals, and never outlives it."""

from __future__ import annotations

import json
import os
import signal
import socket
import sys
import termios
import threading
import time
import tty
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from typing import Any

import docker
from docker.types import DeviceRequest, LogConfig, Mount
from docker.utils.socket import frames_iter

from envmatrix.backends.containers import docker_client
from envmatrix.errors import INTERRUPTED, EnvmatrixError
from envmatrix.model.image import Launch
from envmatrix.model.secrets import redact
from envmatrix.store import codec

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2)


def main() -> None:
    launch = codec.restore(Launch, json.loads(os.environ.pop("ENVMATRIX_LAUNCH")))
    name = f"envmatrix-{os.getpid()}-{os.urandom(4).hex()}"
    for number in _SIGNALS:
        signal.signal(number, signal.default_int_handler)
    try:
        with _guarded(name), docker_client.explained("run a container"):
            code = _run(docker_client.connect(), name, launch)
    except KeyboardInterrupt:
        code = INTERRUPTED
    except EnvmatrixError as error:
        hint = f"\nhint: {error.hint}" if error.hint else ""
        print(redact(f"\nerror: {error.message}{hint}"), file=sys.stderr, flush=True)
        code = launch.fault_code
    os._exit(code)  # a thread may still be reading stdin


def _run(api: docker.APIClient, name: str, launch: Launch) -> int:
    is_terminal = os.isatty(0) and os.isatty(1)
    try:
        _create(api, name, launch, is_terminal=is_terminal)
        streams = dict.fromkeys(("stdin", "stdout", "stderr", "stream"), 1)
        connection = api.attach_socket(name, streams)
        api.start(name)

        def pass_on(number: int, _: object) -> None:
            with suppress(OSError):  # it has ended already
                api.kill(name, number)

        for number in _SIGNALS:
            signal.signal(number, pass_on)
        threading.Thread(target=_feed, args=(connection,), daemon=True).start()
        with _terminal(api, name) if is_terminal else nullcontext():
            for stream, data in frames_iter(connection, is_terminal):
                try:
                    _write(stream, data)
                except BrokenPipeError:
                    return 128 + signal.SIGPIPE
        return int(api.wait(name)["StatusCode"])
    finally:
        for number in _SIGNALS:
            signal.signal(number, signal.SIG_IGN)
        with suppress(OSError):
            api.remove_container(name, v=True, force=True)


def _create(api: docker.APIClient, name: str, launch: Launch, *, is_terminal: bool) -> None:
    # A rootless engine's root is the calling user.
    is_rootless = any("rootless" in option for option in api.info().get("SecurityOptions") or ())
    variables = {"HOME": "/tmp", "USER": os.environ.get("USER", "user")} | dict(launch.variables)
    if launch.gpu:
        variables.pop("CUDA_VISIBLE_DEVICES", None)  # inside, their numbers are others
    else:
        variables["NVIDIA_VISIBLE_DEVICES"] = "void"  # vendors' images ask for all
    if is_terminal:
        variables.setdefault("TERM", os.environ.get("TERM", "xterm"))
    selectors = launch.gpu.split(",") if launch.gpu else []
    gpus = [DeviceRequest(device_ids=selectors, capabilities=[["gpu"]])] if selectors else []
    settings = api.create_host_config(
        mounts=[
            Mount(target=mount.place, source=mount.path, type="bind", read_only=not mount.writable)
            for mount in launch.mounts
        ],
        device_requests=gpus,
        group_add=[] if is_rootless else [str(group) for group in os.getgroups()],
        # As on the host. Docker's own 64 MB are too few for a data loader.
        shm_size=os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2,
        log_config=LogConfig(type="none"),
        init=True,
    )
    api.create_container(
        launch.image,
        entrypoint=list(launch.arguments),
        command=[],
        name=name,
        user="0:0" if is_rootless else f"{os.getuid()}:{os.getgid()}",
        working_dir=launch.folder,
        environment=variables,
        stdin_open=True,
        tty=is_terminal,
        labels={docker_client.CONTAINER_LABEL: docker_client.owner()},
        host_config=settings,
    )


def _feed(connection: Any) -> None:
    """Pass our stdin on to the container."""
    plain = getattr(connection, "_sock", connection)  # the SDK gives a reader around it
    plain.settimeout(None)
    with suppress(OSError):
        while data := os.read(0, 1 << 16):
            plain.sendall(data)
    with suppress(OSError):
        plain.shutdown(socket.SHUT_WR)


def _write(descriptor: int, data: bytes) -> None:
    while data:
        data = data[os.write(descriptor, data) :]


@contextmanager
def _terminal(api: docker.APIClient, name: str) -> Iterator[None]:
    """Hand our terminal over to the container's, for as long as the block runs."""

    def resize(*_: object) -> None:
        size = os.get_terminal_size()
        with suppress(OSError):
            api.resize(name, size.lines, size.columns)

    settings = termios.tcgetattr(0)
    signal.signal(signal.SIGWINCH, resize)
    resize()
    tty.setraw(0, termios.TCSANOW)
    try:
        yield
    finally:
        termios.tcsetattr(0, termios.TCSADRAIN, settings)


@contextmanager
def _guarded(name: str) -> Iterator[None]:
    """Fork a process that removes the container if this one is killed."""
    watched, held = os.pipe()
    if not os.fork():
        try:
            os.setsid()
            os.dup2(watched, 0)
            os.closerange(1, os.sysconf("SC_OPEN_MAX"))
            has_ended_well = os.read(0, 1)
            if not has_ended_well:
                for pause in (0, 2):  # the engine may still be creating the container
                    time.sleep(pause)
                    with suppress(OSError):
                        docker_client.connect().remove_container(name, v=True, force=True)
        finally:
            os._exit(0)
    try:
        yield
    finally:
        os.write(held, b".")
