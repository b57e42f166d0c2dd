"""A listing carries all that it says of each conda package's file, and no credentials."""

import json

import pytest

from envmatrix.formats.listings import conda_details, conda_meta, reader
from envmatrix.model.listing import CondaDetails

MD5 = "0f" * 16
SHA256 = "1e" * 32
CHANNEL = "https://channels.example.org/lab"
FILE = "_openmp_mutex-4.5-2_GNU.tar.bz2"
PACKAGE = {"name": "_openmp_mutex", "version": "4.5", "build": "2_GNU"}
LOCATED = {"channel": "lab", "channel_address": CHANNEL, "subdir": "linux-64"}


def details(text):
    return reader.parse(text, "a.txt").entries[0].conda


@pytest.mark.parametrize(
    ("text", "known"),
    [
        (
            f"@EXPLICIT\n{CHANNEL}/linux-64/{FILE}#{MD5}",
            {**LOCATED, "file_name": FILE, "md5": MD5},
        ),
        (
            f"@EXPLICIT\n{CHANNEL}/linux-64/{FILE}#sha256:{SHA256}",
            {**LOCATED, "file_name": FILE, "sha256": SHA256},
        ),
        ("_openmp_mutex  4.5  2_GNU  lab", {"channel": "lab"}),
        ("_openmp_mutex  4.5  2_GNU", {}),
        ("_openmp_mutex=4.5=2_GNU", {"spec": "_openmp_mutex=4.5=2_GNU"}),
        (
            "==> 2023-01-02 03:04:05 <==\n+lab/linux-64::_openmp_mutex-4.5-2_GNU",
            {"channel": "lab", "subdir": "linux-64"},
        ),
        (f"==> 2023-01-02 03:04:05 <==\n+{CHANNEL}/linux-64::_openmp_mutex-4.5-2_GNU", LOCATED),
        (
            json.dumps(
                [{**PACKAGE, "build_string": "2_GNU", "base_url": CHANNEL, "platform": "linux-64"}]
            ),
            LOCATED,
        ),
    ],
)
def test_each_format_gives_what_it_knows_of_the_file(text, known):
    assert details(text) == CondaDetails(**PACKAGE, **known)
    assert reader.parse(text, "a.txt").channels == (("lab",) if "channel" in known else ())


def test_an_installed_package_is_known_by_its_hashes(tmp_path):
    record = {"url": f"{CHANNEL}/linux-64/{FILE}", "md5": MD5, "sha256": SHA256, "files": []}
    (tmp_path / "_openmp_mutex-4.5-2_GNU.json").write_text(json.dumps(record))
    (found,) = conda_meta.records(tmp_path)
    expected = CondaDetails(**PACKAGE, **LOCATED, file_name=FILE, md5=MD5, sha256=SHA256)
    assert found.entry.conda == expected


@pytest.mark.parametrize(
    "channels",
    [
        "channels:\n  - pytorch  # first\n\n  - 'https://example.org/t/ab-12/lab/'\n  - nodefaults",
        "channels: [pytorch, https://me:s3cr3t@example.org/lab, nodefaults]",
    ],
)
def test_an_environment_file_keeps_its_channels_and_its_specs(channels):
    text = f"{channels}\ndependencies:\n  - numpy >=1.20,<2\n  - lab::ffmpeg=6.1\n"
    listing = reader.parse(text, "environment.yml")
    assert listing.channels == ("pytorch", "lab", "nodefaults")
    specs = [(entry.conda.channel, entry.conda.spec) for entry in listing.entries]
    assert specs == [("", "numpy >=1.20,<2"), ("lab", "ffmpeg=6.1")]


@pytest.mark.parametrize(
    ("address", "name"),
    [
        ("https://example.org/conda-forge/", "conda-forge"),
        ("https://mirror.example.org/anaconda/pkgs/main", "pkgs/main"),
        ("https://example.org/nvidia/label/cuda-11.8.0", "nvidia/label/cuda-11.8.0"),
        ("file:///srv/channels/lab", "lab"),
        ("<unknown>", ""),
    ],
)
def test_a_channel_is_named_without_its_address(address, name):
    assert conda_details.channel_name(address) == name


def test_a_channels_credentials_are_dropped():
    found = details(f"https://me:s3cr3t@channels.example.org/t/s3cr3t/lab/linux-64/{FILE}")
    assert found.channel_address == CHANNEL
    assert "s3cr3t" not in repr(found)
