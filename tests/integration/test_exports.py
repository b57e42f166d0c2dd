"""Each export is installed by the real tool that it is for."""

import io
import os
import shutil
import sys
import tarfile
from pathlib import Path

import pytest
from support.folders import VERSIONS, hashes, micromamba, new_venv, python, repository, run
from support.indexes import project, sdist

pytestmark = pytest.mark.usefixtures("pinned")


def test_uv_installs_the_pylock(cli, index):
    for name, text in project("mine", "0.1").items():
        cli.write(f"code/{name}", text)
    cli("pin", "--update", "-e", "code", "--with", repository(cli, "repo", "theirs"))
    venv = new_venv(cli)
    index.password = "s3cr3t"
    secret = index.url.replace("//", "//lab:s3cr3t@")
    cli("export", "envmatrix.lock", "--format", "pylock", "-o", "pylock.toml", PIP_INDEX_URL=secret)
    assert "s3cr3t" not in (cli.folder / "pylock.toml").read_text()
    index.password = None
    run(cli, sys.executable, "-m", "uv", "pip", "sync", "--no-cache", "-p", venv, "pylock.toml")
    assert python(venv, f"import old, mine, theirs; {VERSIONS}") == "1.0 1.0"


def test_pip_installs_the_requirements(cli):
    text = cli("export", "envmatrix.lock", "--format", "requirements").stdout
    assert "MY_SWITCH" in text
    venv = new_venv(cli)
    run(
        cli,
        venv / "bin/pip",
        "install",
        "--no-cache-dir",
        "--require-hashes",
        "-r",
        cli.write("r.txt", text),
    )
    assert python(venv, f"import old; {VERSIONS}") == "1.0 1.0"


def test_micromamba_installs_the_conda_file(cli, tools):
    cli("export", "envmatrix.lock", "--format", "conda", "-o", "environment.yml")
    micromamba(cli, tools, cli.folder / "env", "environment.yml")
    assert cli.json("verify", "--env", "env", code=1)["drift"][0]["kind"] == "added"  # setuptools
    assert python(cli.folder / "env", f"import old; {VERSIONS}") == "1.0 1.0"
    # And back: a real conda environment, with its history.
    assert {"app": "1.0", "lib": "1.0"}.items() <= cli.json("pin", "env")["stack"][
        "packages"
    ].items()
    (revision,) = cli.json("import", "env", "--revisions")["revisions"]
    assert revision["stack"]["python"] == python(
        cli.folder / "env", "import platform; print(platform.python_version())"
    )


def test_lmod_loads_the_module(cli, tools):
    odd = 'a"b\\c]]$(x)'
    cli("pin", "--update", "--keep-env", "MY_TEXT", MY_TEXT=odd)
    cli(
        "export",
        "envmatrix.lock",
        "--format",
        "module",
        "--into",
        "lab env",
        "-o",
        "modules/lab.lua",
    )
    cli("gc", "--all")
    lmod = next(tools.glob("lmod/*/libexec/lmod"))
    script = f'eval "$("$0" bash load lab)"; echo "$MY_TEXT"; python -c "{VERSIONS}"'
    said = run(cli, "bash", "-c", script, lmod, MODULEPATH=cli.folder / "modules", HOME=cli.folder)
    assert said == f"{odd}\n1.0 1.0\n"


def test_a_bundle_syncs_with_no_network(cli, index):
    index.add("setuptools", "70.0")
    for name, text in project("mine", "0.1").items():
        cli.write(f"code/{name}", text.replace("requires = []", 'requires = ["setuptools"]'))
    filename, data = sdist("remote", "0.3")
    index.contents[filename] = data
    archive = f"remote @ {index.url.removesuffix('/simple')}/files/{filename}"
    cli("pin", "--update", "-e", "code", "--with", archive)
    cli("sync", "--into", "first")
    cli("export", "envmatrix.lock", "--format", "bundle", "-o", "lab.tar")
    index.stop()
    shutil.rmtree(cli.home)
    cli.environ["CONDA_CHANNEL_ALIAS"] = index.url
    cli("sync", "--bundle", "lab.tar", "--into", "second")
    first, second = (hashes(cli.folder / n) for n in ("first", "second"))
    assert {name for name in first if first[name] != second.get(name)} <= {
        "remote-0.3.dist-info/direct_url.json"
    }
    assert python(cli.folder / "second", f"import old, mine, remote; {VERSIONS}") == "1.0 1.0"
    cli("sync", "envmatrix.lock", "--bundle", "lab.tar")
    assert cli.python("envmatrix.lock", VERSIONS) == "1.0 1.0"
    assert not list(cli.home.glob("cache/built/bundle-*"))


def test_a_damaged_bundle_is_refused_and_changes_nothing(cli):
    def with_member(name, kind=tarfile.REGTYPE):
        member, buffer = tarfile.TarInfo(name), io.BytesIO(whole)
        member.type, member.linkname = kind, "/etc/passwd" * (kind == tarfile.SYMTYPE)
        with tarfile.open(fileobj=buffer, mode="a") as tar:
            tar.addfile(member)
        return buffer.getvalue()

    path = Path(cli.folder, cli.json("export", "envmatrix.lock", "--format", "bundle")["file"])
    whole = path.read_bytes()
    for data, message in [
        (with_member("../escaped"), "outside the bundle"),
        (with_member(f"{cli.folder}/escaped"), "outside the bundle"),
        (with_member("link", tarfile.SYMTYPE), "a link"),
        (with_member("lib-1.0-py3-none-any.whl"), "locked hash"),
        (whole[: len(whole) // 2], "cut short"),
        (os.urandom(5000), "not a bundle"),
    ]:
        path.write_bytes(data)
        assert message in cli("sync", "--bundle", path, "--into", "venv", code=2).stderr
        assert not [*cli.folder.glob("**/escaped"), *cli.folder.glob("venv")]
