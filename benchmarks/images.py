"""Images of TensorFlow 2.14, against its virtualenv and against a plain `pip install` Dockerfile.

It needs a Docker engine, and Apptainer on PATH. ENVMATRIX_BASE names the base. Neither build
downloads anything: ours takes its wheels from the cache, and pip from a server on loopback.
"""

import json
import os
import statistics
import subprocess
import tarfile
import tempfile
import threading
import time
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from overhead import ENVMATRIX, own_peak, seconds

STACK, CPU = "tf2.14", ["--device", "cpu"]
PLAIN = """FROM {python}
COPY requirements.txt /
RUN pip install --no-cache-dir --no-deps --no-index -f {wheels} -r /requirements.txt
"""


def answer(*words: str) -> dict:
    return json.loads(subprocess.check_output([ENVMATRIX, *words, *CPU, "--json"]))


def size(image: str) -> float:
    return int(subprocess.check_output(["docker", "inspect", "-f", "{{.Size}}", image])) / 1e9


def building(backend: str) -> tuple[float, str]:
    command = [ENVMATRIX, "sync", "--backend", backend, *CPU, "--json"]
    started = time.perf_counter()
    peak, output = own_peak(command)
    took, image = time.perf_counter() - started, json.loads(output)["image"]
    gigabytes = size(image) if backend == "docker" else Path(image).stat().st_size / 1e9
    print(f"{backend}: built in {took:.0f} s, {gigabytes:.2f} GB, own memory {peak / 1e6:.0f} MB")
    again = [ENVMATRIX, "build", STACK, "--backend", backend, *CPU]
    unchanged = statistics.median(seconds(again) for _ in range(7))
    print(f"{backend}: an unchanged build takes {unchanged:.2f} s", flush=True)
    return took, image


def plain_pip(ours: float, image: str) -> None:
    """It starts from an image that has the same Python already, which is in its favour."""
    python = answer("build", "py3.10", "--backend", "docker")["builds"][0]["image"]
    answer("export", STACK, "--format", "requirements", "-o", "plain/requirements.txt")
    with tarfile.open(answer("export", STACK, "--format", "bundle")["file"]) as bundle:
        bundle.extractall("wheels", filter="data")
    handler = partial(SimpleHTTPRequestHandler, directory="wheels")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        wheels = f"http://127.0.0.1:{server.server_port}/"
        Path("plain/Dockerfile").write_text(PLAIN.format(python=python, wheels=wheels))
        tag = "envmatrix-benchmark"
        took = seconds(["docker", "build", "--network", "host", "-t", tag, "plain"])
        server.shutdown()
    print(f"plain pip: {took:.0f} s and {size(tag):.2f} GB; ours takes {ours / took:.2f}x the time")
    print(f"  and {size(image) / size(tag):.2f}x the space", flush=True)
    seconds(["docker", "rmi", tag])


def steps(backend: str, venv: str) -> None:
    """The virtualenv is used in place, so the two take turns in the same rounds."""
    workloads = ["--workload", "dense", "--workload", "conv"]
    found = answer("run", venv, STACK, "--backend", backend, "--rounds", "8", *workloads)["results"]
    for outside, inside in zip(found[:4], found[4:], strict=True):
        ratio = inside["seconds"] / outside["seconds"]
        print(f"{backend}: {inside['workload']} in {inside['precision']} takes {ratio:.3f}x")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        answer("pin", STACK)
        venv = str(Path(answer("sync")["python"]).parent.parent)
        plain_pip(*building("docker"))
        building("apptainer")
        for backend in ("docker", "apptainer"):
            steps(backend, venv)


if __name__ == "__main__":
    main()
