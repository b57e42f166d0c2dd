"""Every command, and the class in `envmatrix.options` that each command fills."""

import dataclasses
import typing

from envmatrix import options
from envmatrix.cli import envmatrix


def _commands(group):
    for name, command in getattr(group, "commands", {}).items():
        yield name, command
        yield from ((f"{name} {words}", inner) for words, inner in _commands(command))


COMMANDS = dict(_commands(envmatrix))

OF_COMMAND = {
    "bisect": options.BisectOptions,
    "build": options.BuildOptions,
    "check": options.CheckOptions,
    "doctor": options.DoctorOptions,
    "exec": options.ExecOptions,
    "export": options.ExportOptions,
    "gc": options.GcOptions,
    "hosts": options.HostsOptions,
    "import": options.ImportOptions,
    "pin": options.PinOptions,
    "reduce": options.ReduceOptions,
    "run": options.RunOptions,
    "selftest": options.SelftestOptions,
    "shell": options.ExecOptions,
    "sync": options.SyncOptions,
    "upgrade": options.UpgradeOptions,
    "registry push": options.PushOptions,
    "registry serve": options.ServeOptions,
    "registry tag": options.TagOptions,
    "registry token create": options.TokenOptions,
}


# `upgrade` inherits these from the other measuring commands, and refuses them.
REFUSED = {"upgrade": {"matrix", "packages", "requirements", "editable", "conda", "refresh"}}


def fields_of(command):
    names = {field.name for field in dataclasses.fields(OF_COMMAND[command])}
    return names - REFUSED.get(command, set())


def annotations(command, field):
    """The range, unit or variable that a command's option is read with."""
    if command not in OF_COMMAND:
        return ()
    hint = typing.get_type_hints(OF_COMMAND[command], include_extras=True).get(field)
    return getattr(hint, "__metadata__", ())
