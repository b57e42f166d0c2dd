"""A package index on loopback, serving real wheels and source archives that are made here."""

import base64
import hashlib
import io
import json
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def wheel(name, version, requires=(), code="", files=None, tag="py3-none-any"):
    module = name.replace("-", "_")
    info = f"{module}-{version}.dist-info"
    metadata = [f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}"]
    metadata += [f"Requires-Dist: {requirement}" for requirement in requires]
    metadata += ["Provides-Extra: and-cuda"] * any("and-cuda" in r for r in requires)
    contents = {
        f"{module}/__init__.py": f"__version__ = {version!r}\n{code}".encode(),
        f"{info}/METADATA": "\n".join(metadata).encode() + b"\n",
        f"{info}/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n".encode(),
        **(files or {}),
    }
    record = ""
    for path, data in contents.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
        record += f"{path},sha256={digest},{len(data)}\n"
    contents[f"{info}/RECORD"] = f"{record}{info}/RECORD,,\n".encode()
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path, data in contents.items():
            archive.writestr(zipfile.ZipInfo(path), data, zipfile.ZIP_DEFLATED, 1)
    return f"{module}-{version}-{tag}.whl", buffer.getvalue()


def project(name, version, requires=(), code=""):
    """The files of a project that brings its own build backend, and so needs no other package."""
    filename, data = wheel(name, version, requires, code)
    editable = wheel(name, version, requires, files={f"{name}.pth": b"HERE"})[1]
    return {
        "pyproject.toml": (
            '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
        ),
        "backend.py": f"""
import io, os, zipfile
def build_wheel(folder, *_, **__):
    if os.environ.get("BUILD_LOG"):
        print("built", file=open(os.environ["BUILD_LOG"], "a"))
    open(os.path.join(folder, {filename!r}), "wb").write({data!r})
    return {filename!r}
def build_editable(folder, *_, **__):
    source = zipfile.ZipFile(io.BytesIO({editable!r}))
    with zipfile.ZipFile(os.path.join(folder, {filename!r}), "w") as target:
        for path in source.namelist():
            data = os.getcwd() if path.endswith(".pth") else source.read(path)
            if path.endswith("RECORD"):
                data = b"".join(row for row in data.splitlines(True) if b"-info/" in row)
                data += b"{name}.pth,,\\n"
            if not path.endswith("__init__.py"):
                target.writestr(path, data)
    return {filename!r}
""",
        f"{name}.py": code,
    }


def sdist(name, version, code=""):
    metadata = f"Metadata-Version: 2.2\nName: {name}\nVersion: {version}\n"
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for path, text in (project(name, version, code=code) | {"PKG-INFO": metadata}).items():
            member = tarfile.TarInfo(f"{name}-{version}/{path}")
            member.size = len(text.encode())
            archive.addfile(member, io.BytesIO(text.encode()))
    return f"{name}-{version}.tar.gz", buffer.getvalue()


class LocalIndex:
    def __init__(self):
        self.projects = {}
        self.contents = {}
        self.requests = []
        self.has_dates = True
        self.password = None
        self.upstream = None  # lists the files of a project that is not here
        self.gate = threading.Event()  # files are held back while this is clear
        self.gate.set()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), self._handler())
        self._server.handle_error = lambda *_: None
        self.url = f"http://127.0.0.1:{self._server.server_port}/simple"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        self.gate.set()
        self._server.shutdown()
        self._server.server_close()

    def add(self, name, version, date="2020-01-01", make=wheel, **details):
        filename, data = make(name, version, **details)
        self.contents[filename] = data
        self.projects.setdefault(name, []).append(
            {
                "filename": filename,
                "url": f"/files/{filename}",
                "hashes": {"sha256": hashlib.sha256(data).hexdigest()},
                "size": len(data),
                "upload-time": f"{date}T12:00:00Z",
            }
        )
        return filename

    def page(self, name):
        files = self.projects.get(name) or (self.upstream and self.upstream(name))
        if not files:
            return None, None
        if self.has_dates:
            page = {"name": name, "meta": {"api-version": "1.1"}, "files": files, "versions": []}
            return json.dumps(page).encode(), "application/vnd.pypi.simple.v1+json"
        link = '<a href="{url}#sha256={hashes[sha256]}">{filename}</a>'
        return "\n".join(link.format(**file) for file in files).encode(), "text/html"

    def _handler(index):
        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                if body := self.do_HEAD():
                    if self.path.startswith("/files/"):
                        index.gate.wait()
                    self.wfile.write(body)

            def do_HEAD(self):
                index.requests.append((self.command, self.path))
                _, kind, name, *_ = self.path.split("/")
                body, content_type = index.contents.get(name), "application/octet-stream"
                if kind == "simple":
                    body, content_type = index.page(name)
                status = 200 if body else 404
                wanted = "Basic " + base64.b64encode(f"lab:{index.password}".encode()).decode()
                if index.password and self.headers["Authorization"] != wanted:
                    status, body = 401, None
                self.send_response(status)
                self.send_header("Content-Type", content_type or "text/plain")
                self.send_header("Content-Length", str(len(body or b"")))
                self.end_headers()
                return body

            def log_message(self, *_):
                pass

        return Handler
