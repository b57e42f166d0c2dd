"""A Docker engine, an image registry and a base image of the tests' own."""

import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import docker
import psutil

from support.host import unavailable
from support.paths import STANDINS
from support.waiting import wait_for

BASE = "base:test"
_PATH = f"{os.environ['PATH']}:/usr/sbin:/sbin"
_PROGRAMS = "sh bash cat dirname env id ls realpath sleep touch uname"
_LIBRARIES = ("stdc++", "gcc_s", "m", "dl", "rt", "pthread", "util", "z", "resolv")


def program(name):
    return shutil.which(name, path=_PATH) or unavailable(f"{name} is not installed")


def make_root(folder):
    """No public registry is assumed, so the base is a shell and the C libraries of this host."""
    programs = [program(name) for name in _PROGRAMS.split()]
    known = subprocess.check_output([program("ldconfig"), "-p"], text=True)
    wanted = "|".join(map(re.escape, _LIBRARIES))
    libraries = re.findall(rf"lib(?:{wanted})\.so\.\d+ \(libc6,x86-64.*=> (\S+)", known)
    needed = re.findall(r"(/\S+) \(0x", subprocess.check_output(["ldd", *programs], text=True))
    places = {path: f"bin/{Path(path).name}" for path in programs}
    places |= {path: path.removeprefix("/") for path in {*libraries, *needed}}
    for path, place in places.items():
        (folder / place).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, folder / place)
    for name in ("tmp", "etc"):
        (folder / name).mkdir()
    (folder / "tmp").chmod(0o1777)
    (folder / "etc/passwd").write_text("root:x:0:0::/root:/bin/sh\n")
    (folder / "etc/group").write_text("root:x:0:\n")
    return folder


class Engine:
    """A Docker engine of the tests' own, with `root` as its image BASE.

    Given `driver` folders, it has a stand-in for the NVIDIA Container Toolkit.
    """

    def __init__(self, root, driver=()):
        if os.getuid():
            unavailable("starting a Docker engine takes root")
        self.folder = Path(tempfile.mkdtemp(prefix="engine"))  # a socket's path must be short
        self.host = f"unix://{self.folder}/sock"
        if driver:
            hook = STANDINS / "nvidia-container-runtime-hook"
            text = hook.read_text().replace("/usr/bin/env python3", sys.executable)
            (self.folder / hook.name).write_text(text)
            (self.folder / hook.name).chmod(0o755)
        for libraries in driver:
            shutil.copytree(libraries, self.folder / "driver", dirs_exist_ok=True)
        self.start()
        tar = subprocess.check_output(["tar", "-C", root, "-c", "."])
        self.client.api.import_image_from_data(tar, *BASE.split(":"))

    def start(self):
        command = [program("dockerd"), "--host", self.host, "--bridge=none", "--iptables=false"]
        command += ["--ip-forward=false", "--ip-masq=false", "--pidfile", self.folder / "pid"]
        command += ["--data-root", self.folder / "data", "--exec-root", self.folder / "exec"]
        self._clear("containerd")
        with (self.folder / "log").open("w") as log:
            environ = {**os.environ, "PATH": f"{self.folder}:{_PATH}"}
            self.process = subprocess.Popen(command, env=environ, stdout=log, stderr=log)
        self.client = wait_for(self._connect)

    def _clear(self, programs):
        """Remove the processes and pid files that this engine leaves behind when it is killed."""
        for process in psutil.process_iter(["name", "cmdline"]):
            is_ours = any(str(self.folder) in word for word in process.info["cmdline"] or ())
            if is_ours and re.fullmatch(programs, process.info["name"]):
                with suppress(psutil.Error):
                    process.kill()
        for name in ("pid", "exec/containerd/containerd.pid"):
            (self.folder / name).unlink(missing_ok=True)

    def _connect(self):
        if self.process.poll() is not None:
            unavailable(f"dockerd does not start: {(self.folder / 'log').read_text()[-500:]}")
        with suppress(docker.errors.DockerException):
            return docker.DockerClient(self.host, timeout=600)

    def __call__(self, *arguments):
        """Run Docker's own command against this engine."""
        command = [program("docker"), "--host", self.host, *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout.strip()

    def containers(self):
        return self.client.api.containers(all=True)

    def layers(self, image):
        return self.client.api.inspect_image(image)["RootFS"]["Layers"]

    def close(self):
        self.process.terminate()
        self.process.wait()
        self._clear(".*")
        for mount in reversed(psutil.disk_partitions(all=True)):
            if mount.mountpoint.startswith(str(self.folder)):
                subprocess.run(["umount", "-l", mount.mountpoint])
        shutil.rmtree(self.folder, ignore_errors=True)


class Registry:
    """A registry of container images, on loopback."""

    def __init__(self, folder):
        with socket.create_server(("127.0.0.1", 0)) as free:
            self._port = free.getsockname()[1]
        self.address = f"127.0.0.1:{self._port}"
        settings = folder / "registry.yml"
        settings.write_text(
            f"version: 0.1\nstorage: {{filesystem: {{rootdirectory: '{folder}/data'}}}}\n"
            f"http: {{addr: '{self.address}'}}\n"
        )
        command = [program("docker-registry"), "serve", settings]
        self.process = subprocess.Popen(
            command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        wait_for(self._listens)

    def _listens(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self._port)) == 0

    def close(self):
        self.process.kill()
        self.process.wait()
