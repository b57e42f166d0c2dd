"""Finding the user's mirror of conda-forge in their conda and mamba settings."""

from contextlib import suppress

import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from envmatrix.errors import BadInput
from envmatrix.sources.channel import conda_forge
from envmatrix.sources.user_settings import package_indexes

LAB = "https://example.org/conda"


def chosen():
    return conda_forge(package_indexes())


@pytest.mark.parametrize(
    "file",
    [
        "conda/.condarc",
        "conda/condarc",
        "conda/condarc.d/lab.yml",
        "mamba/.mambarc",
        "active/.condarc",
        ".config/conda/condarc.d/lab.yaml",
        ".conda/condarc",
    ],
)
def test_each_place_on_the_search_path_is_read(user, file):
    user.set(MAMBA_ROOT_PREFIX=user.folder / "mamba", CONDA_PREFIX=user.folder / "active")
    user.write(file, f"channel_alias: {LAB}")
    assert chosen().location == f"{LAB}/conda-forge"


def test_condas_folder_is_found_from_its_program(user):
    user.set(CONDA_ROOT="", CONDA_EXE=user.folder / "miniforge/bin/conda")
    user.write("miniforge/.condarc", f"channel_alias: {LAB}")
    assert chosen().location == f"{LAB}/conda-forge"


@pytest.mark.parametrize(
    ("system", "own", "expected"),
    [
        ("channels: [LAB/conda-forge]", "channels: [bioconda]", "LAB/conda-forge"),
        ("channels: [LAB/a/conda-forge]", "channels: [LAB/b/conda-forge]", "LAB/b/conda-forge"),
        ("custom_channels: {conda-forge: LAB}", "custom_channels: {a: LAB/a}", "LAB/conda-forge"),
        ("channel_alias: LAB/a", "channel_alias: LAB/b", "LAB/b/conda-forge"),
        ("channel_alias: LAB/a  #!final", "channel_alias: LAB/b", "LAB/a/conda-forge"),
        ("channel_alias: LAB", "channels: [conda-forge-remote]", "LAB/conda-forge-remote"),
        ("", "custom_multichannels: {conda-forge: [LAB/all]}", "LAB/all"),
        ("", "default_channels: [LAB/main, LAB/conda_forge/]", "LAB/conda_forge"),
        ("channels: [conda-forge]", "channels: [LAB/conda-forge-proxy]", "LAB/conda-forge-proxy"),
        ("mirrored_channels: {conda-forge: [LAB/m]}", "channel_alias: LAB", "LAB/m"),
        ("mirrored_channels: {conda-forge: [PUBLIC]}", "channel_alias: LAB", "LAB/conda-forge"),
        ("", "channels: [LAB/conda-forge-extras, conda-forge]", "conda-forge"),
        ("", "channels: [conda-forge-remote]", "conda-forge"),
        ("", "channels:\nchannel_alias:", "conda-forge"),
    ],
)
def test_the_files_are_merged_as_conda_merges_them(user, system, own, expected):
    public = chosen().url
    user.write("conda/.condarc", system.replace("LAB", LAB).replace("PUBLIC", public))
    user.write(".condarc", own.replace("LAB", LAB))
    assert chosen().location == expected.replace("LAB", LAB)


def test_variables_come_before_files(user):
    user.write(".condarc", f"channels: [{LAB}/conda-forge]")
    user.set(CONDA_CHANNELS=f"bioconda, {LAB}/new/conda-forge")
    assert chosen().location == f"{LAB}/new/conda-forge"


def test_falling_back_on_the_public_channel_is_said(user):
    user.write(".condarc", "channels: ['https://lab:s3cr3t@example.org/conda/all']")
    assert chosen().location == "conda-forge"
    assert f"none of your conda channels ({LAB}/all)" in chosen().notice


@pytest.mark.parametrize("text", ["", "channels: [conda-forge, bioconda, defaults]"])
def test_nothing_is_said_where_the_public_channel_is_meant(user, text):
    user.write(".condarc", text)
    assert chosen().notice is None


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_from_windows_is_read_the_same(user, encoding):
    text = f"channel_alias: {LAB}  #!final\r\n\r\nchannels:\r\n  - conda-forge\r\n"
    user.write("conda/.condarc", "").write_bytes(text.encode(encoding))
    user.write(".condarc", f"channel_alias: {LAB}/other")
    assert chosen().location == f"{LAB}/conda-forge"


TEXTS = st.sampled_from(["conda-forge", LAB, "/a", "~nobody-at-all", "http://[", "", "$X", "a:b"])
VALUES = st.recursive(
    TEXTS | st.none() | st.booleans() | st.integers(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(TEXTS, inner, max_size=2),
    max_leaves=4,
)
KEYS = st.sampled_from(
    ["channels", "channel_alias", "custom_channels", "mirrored_channels", "ssl_verify"]
)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(document=st.dictionaries(KEYS, VALUES, max_size=2) | VALUES)
def test_any_settings_give_a_channel_or_bad_input(user, document):
    user.write(".condarc", yaml.safe_dump(document))
    with suppress(BadInput):
        assert chosen().location
