"""Which image a name stands for, and how engines and registries are reached. All are real."""

import json
import os
import subprocess
from contextlib import closing

import docker
import pytest
import tomli
from support.engines import BASE, Registry, program

from envmatrix.backends.containers.apptainer import Apptainer
from envmatrix.backends.containers.docker import Docker
from envmatrix.errors import Unavailable
from envmatrix.model.progress import Silent
from envmatrix.store import records
from envmatrix.store.build_cache import BuildCache
from envmatrix.store.home import Home

BASE_LABEL = "org.opencontainers.image.base.digest"


class Heard(Silent):
    def __init__(self):
        self.lines = []

    def notice(self, text):
        self.lines.append(text)


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    with closing(Registry(tmp_path_factory.mktemp("registry"))) as started:
        yield started


@pytest.fixture
def build_cache(tmp_path):
    return BuildCache(Home(tmp_path / "cache", tmp_path / "state"), Silent())


@pytest.fixture
def configure(tmp_path, monkeypatch, engine):
    """Writes Docker's config.json, in a folder that is also first on PATH."""
    folder = tmp_path / "docker"
    folder.mkdir()
    monkeypatch.setenv("DOCKER_CONFIG", str(folder))
    monkeypatch.setenv("DOCKER_HOST", engine.host)
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")

    def write(helper=None, **settings):
        (folder / "config.json").write_text(json.dumps(settings))
        if helper:
            (folder / "docker-credential-envmatrix-mock").write_text(f"#!/bin/sh\n{helper}\n")
            (folder / "docker-credential-envmatrix-mock").chmod(0o755)

    write()
    return write


@pytest.fixture
def apptainer(build_cache, tools, configure, tmp_path, monkeypatch):
    """It has no Docker engine, as on a cluster, and no logins."""
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{tools}/bin")
    monkeypatch.setenv("DOCKER_HOST", "unix:///nowhere")
    monkeypatch.setenv("APPTAINER_NO_HTTPS", "1")
    monkeypatch.setenv("APPTAINER_CONFIGDIR", str(tmp_path / "docker"))
    return Apptainer(build_cache, Silent())


@pytest.fixture
def tagged(engine, registry, group, tmp_path):
    """Makes an image with its base's digest as a label, like ours. Gives its name."""

    def make(tag):
        name, context = f"{registry.address}/{group}:{tag}", tmp_path / tag
        context.mkdir()
        label = f"{BASE_LABEL}={engine.client.images.get(BASE).id}"
        (context / "Dockerfile").write_text(f"FROM {BASE}\nLABEL {label} own={group}-{tag}")
        engine.client.images.build(path=str(context), tag=name, rm=True)
        return name

    return make


def push(engine, name):
    """Gives the reference by digest."""
    engine("push", name)
    return engine.client.images.get(name).attrs["RepoDigests"][0]


def test_apptainer_pins_two_images_on_one_base_by_their_own_digests(
    apptainer, engine, tagged, monkeypatch
):
    monkeypatch.setenv("APPTAINER_DISABLE_CACHE", "1")
    old, new = tagged("old"), tagged("new")
    digests = [push(engine, old), push(engine, new)]
    images = [apptainer.fetch(old), apptainer.fetch(new)]
    assert [image.pinned for image in images] == digests
    assert [apptainer.fetch(reference).id for reference in digests] == [i.id for i in images]


def test_a_digest_that_was_taken_from_a_label_is_not_served_again(
    apptainer, build_cache, engine, tagged
):
    name = tagged("old")
    right = push(engine, name)
    key = apptainer.key(apptainer.fetch(name))
    wrong = f"{right.partition('@')[0]}@{engine.client.images.get(BASE).id}"
    records.write(build_cache.path(key) / "origin.json", {"pinned": wrong})
    with pytest.raises(Unavailable, match="cannot build"):
        apptainer.fetch(wrong)
    assert apptainer.fetch(name).pinned == right


@pytest.mark.full
def test_a_bisect_of_two_images_in_apptainer_compares_the_two(
    cli, index, apptainer, engine, registry, group, workload
):
    names = {}
    for version in ("1.0", "2.0"):
        index.add("lib", version)
        names[version] = f"{registry.address}/{group}:{version}"
        options = ("--backend", "docker", "--base", BASE, "--push", names[version])
        cli("build", f"py3.10,lib={version}", *options, DOCKER_HOST=engine.host)
    there = {n: v for n, v in os.environ.items() if n.startswith(("APPTAINER", "DOCKER", "PATH"))}
    cli.environ |= there
    work = workload("import lib\nif lib.__version__ == '2.0':\n    spend(0.02)")
    ends = ("--from", f"docker:{names['1.0']}", "--to", f"docker:{names['2.0']}")
    found = cli.json("bisect", *ends, *work, "--backend", "apptainer")
    assert [cause["component"] for cause in found["findings"][0]["causes"]] == ["lib"]
    cli("pin", "--last-good", "--backend", "apptainer")
    pinned = tomli.loads((cli.folder / "envmatrix.lock").read_text())["image"]["reference"]
    assert pinned.endswith(engine.client.images.get_registry_data(names["1.0"]).id)


def test_a_build_runs_no_credential_helper(cli, index, configure, tmp_path):
    configure(f"touch '{tmp_path}/ran'; exit 1", credsStore="envmatrix-mock")
    cli.environ |= {name: os.environ[name] for name in ("DOCKER_CONFIG", "DOCKER_HOST", "PATH")}
    index.add("only", "1.0")
    cli("build", "py3.10,only=1.0", "--backend", "docker", "--base", BASE)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "helper",
    [None, "echo s3cr3t; exit 1", "echo s3cr3t", 'echo \'{"Secret": "s3cr3t"}\''],
    ids=["missing", "failing", "not JSON", "incomplete"],
)
def test_an_open_registry_serves_without_its_broken_helper(
    build_cache, engine, registry, tagged, configure, helper, recwarn
):
    name = tagged("open")
    configure(helper, credHelpers={registry.address: "envmatrix-mock"})
    ours = Docker(build_cache, heard := Heard())
    pushed = ours.push(ours.fetch(name), name)
    assert ours.fetch(pushed).pinned == pushed
    assert "Pulling" in str(heard.lines)
    assert "docker-credential-envmatrix-mock" in heard.lines[0]
    assert "s3cr3t" not in str(heard.lines)
    assert not [warning for warning in recwarn if "docker-credential" in str(warning.message)]


def test_a_working_helpers_login_reaches_the_engine(build_cache, registry, configure, monkeypatch):
    answer = json.dumps({"Username": "lab", "Secret": "s3cr3t"})
    configure(f"echo '{answer}'", credHelpers={registry.address: "envmatrix-mock"})
    sent, encode = [], docker.auth.encode_header
    monkeypatch.setattr(docker.auth, "encode_header", lambda a: sent.append(a) or encode(a))
    with pytest.raises(Unavailable, match="cannot pull"):
        Docker(build_cache, Silent()).fetch(f"{registry.address}/absent:1")
    assert [(login["Username"], login["Password"]) for login in sent] == [("lab", "s3cr3t")]


@pytest.mark.parametrize("entry", [{"auth": "no base64"}, "text"])
def test_damaged_logins_are_named(build_cache, configure, entry):
    configure(auths={"example.org": entry})
    with pytest.raises(Unavailable, match=r"config\.json cannot be read"):
        Docker(build_cache, Silent()).local(BASE)


def use_context(configure, monkeypatch, host):
    command = [program("docker"), "context", "create", "lab", "--docker", f"host={host}"]
    subprocess.run(command, check=True, capture_output=True)
    configure(currentContext="lab")
    monkeypatch.delenv("DOCKER_HOST")


def test_dockers_context_chooses_the_engine_for_apptainer_too(
    apptainer, build_cache, engine, configure, monkeypatch
):
    use_context(configure, monkeypatch, engine.host)
    own = engine.client.images.get(BASE).id
    assert Docker(build_cache, Silent()).local(BASE).id == own
    assert apptainer.base(BASE).pinned == own


def test_a_context_whose_engine_is_down_is_named(build_cache, configure, monkeypatch):
    use_context(configure, monkeypatch, "unix:///nowhere")
    with pytest.raises(Unavailable, match="answers at unix:///nowhere"):
        Docker(build_cache, Silent()).local(BASE)


def test_an_unknown_context_does_not_mean_the_default_engine(build_cache, configure, monkeypatch):
    configure(currentContext="gone")
    monkeypatch.delenv("DOCKER_HOST")
    monkeypatch.setattr(docker, "from_env", lambda **_: pytest.fail("an engine was asked"))
    with pytest.raises(Unavailable, match="context 'gone'"):
        Docker(build_cache, Silent()).local(BASE)


@pytest.fixture(params=[False, True], ids=["API 1.41", "API 1.53"])
def containerd_store(request, monkeypatch):
    """Makes the real engine describe its images as one with the containerd store does."""
    inspect, names = docker.APIClient.inspect_image, {}

    def as_containerd(api, name):
        found = inspect(api, names.get(name, name))
        pushed = [reference.partition("@") for reference in found["RepoDigests"]]
        id = pushed[0][2] if pushed else found["Id"]
        names[id] = found["Id"]
        digests = [f"{tag.rpartition(':')[0]}@{id}" for tag in found["RepoTags"]]
        found |= {"Id": id, "RepoDigests": digests}
        if request.param:
            portless = ("127.0.0.1/" + repository.partition("/")[2] for repository, *_ in pushed)
            found["Identity"] = {"Pull": [{"Repository": name} for name in portless]}
        return found

    monkeypatch.setattr(docker.APIClient, "inspect_image", as_containerd)
    if request.param:
        monkeypatch.setattr(docker.APIClient, "api_version", "1.53")


def test_in_the_containerd_store_only_a_pushed_image_is_pinned_to_a_registry(
    build_cache, engine, tagged, configure, containerd_store
):
    name = tagged("mine")
    unpushed = Docker(build_cache, Silent()).fetch(name)
    assert unpushed.pinned == unpushed.id
    said = engine("push", name)
    pushed = Docker(build_cache, Silent()).fetch(name)
    assert pushed.pinned == f"{name.rpartition(':')[0]}@{pushed.id}"
    assert pushed.id in said
