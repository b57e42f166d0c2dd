"""What a job is asked, and what it answers."""

from __future__ import annotations

from typing import Literal, TypedDict

PLATFORMS = ("linux-64", "noarch")


class ChannelAccess(TypedDict):
    locations: dict[str, str]  # for each channel's name: an address, or a public channel's name
    verify: bool  # whether certificates are checked
    timeout: float


class BuildRecord(TypedDict):
    """A build of a conda package, as its channel lists it."""

    name: str
    version: str
    filename: str  # with its platform's folder
    sha256: str
    size: int
    channel: str
    depends: list[str]
    constrains: list[str]


class WantedBuild(TypedDict):
    """As much as is known of a build. The rest is empty."""

    name: str
    version: str
    build: str
    subdir: str
    file_name: str
    sha256: str
    md5: str


class SolveJob(TypedDict):
    """It answers with a `Solution`."""

    task: Literal["solve"]
    specs: list[str]  # one may start with a channel's name and two colons
    optional: list[str]  # as many of these are met as can be, the earlier first
    fixed: list[BuildRecord]
    preferred: list[BuildRecord]
    date: str | None
    dated_by: list[str]  # with no date, the builds of these packages give one
    delay: int  # the days from those builds to that date
    cuda: str | None  # the newest that the driver is taken to run
    cache: str


class Solution(TypedDict):
    builds: list[BuildRecord]
    unmet: list[str]  # of the optional specs
    date: str | None  # that it is as of


class FindJob(TypedDict):
    """It answers with a `BuildRecord` or None for each."""

    task: Literal["find"]
    wanted: list[WantedBuild]
    cache: str


class ListJob(TypedDict):
    """It answers with the names that each package has at the top of site-packages."""

    task: Literal["list"]
    filenames: list[str]


class UnpackJob(TypedDict):
    """It answers with the SHA-256 and MD5 hashes of each archive."""

    task: Literal["unpack"]
    folders: dict[str, str]  # for each file's name


class LinkJob(TypedDict):
    """It installs unpacked packages, with no network. It answers with each channel's address."""

    task: Literal["link"]
    packages: str  # a folder with one for each, named NAME-VERSION-BUILD
    prefix: str
    link: bool  # whether files may be hard-linked
    seen_as: str | None  # the path to write into the files, if that is not the prefix


class InstallJob(TypedDict):
    task: Literal["install"]
    packages: list[BuildRecord]
    prefix: str
    cache: str
    link: bool
    seen_as: str | None


class DownloadJob(TypedDict):
    task: Literal["download"]
    paths: dict[str, str]  # for each file's name


Job = SolveJob | FindJob | ListJob | UnpackJob | LinkJob | InstallJob | DownloadJob
