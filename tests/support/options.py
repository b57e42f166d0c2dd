"""The class in `envmatrix.options` that each command fills."""

import typing

from envmatrix import options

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
    "shell": options.ExecOptions,
    "sync": options.SyncOptions,
    "registry push": options.PushOptions,
    "registry serve": options.ServeOptions,
    "registry tag": options.TagOptions,
    "registry token create": options.TokenOptions,
}


def annotations(command, field):
    """The range, unit or variable that a command's option is read with."""
    if command not in OF_COMMAND:
        return ()
    hint = typing.get_type_hints(OF_COMMAND[command], include_extras=True).get(field)
    return getattr(hint, "__metadata__", ())
