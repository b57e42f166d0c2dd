"""`--help` for a command with many options: the common ones first, and the others by subject."""

from __future__ import annotations

import click

_COMMON = "Common options"
_LEADING = ("--from", "--to", "--workload", "--precision")  # before the other common ones

# An option that is under none of these is a common one.
_SUBJECTS = {
    "The search": ("--find", "--no-causes", "--every-patch"),
    "What is measured": (
        "--metric",
        "--better",
        "--steps",
        "--batch-size",
        "--threads",
        "--timeout",
    ),
    "Timing a COMMAND": ("--extract", "--warmup", "--samples"),
    "What goes into a stack": ("--requirements", "--editable", "--conda", "--refresh"),
    "Images and the cache": ("--backend", "--base", "--mount", "--pass-env", "--max-disk"),
    "On a cluster": (
        "--executor",
        "--partition",
        "--gres",
        "--constraint",
        "--account",
        "--time",
        "--mem",
        "--sbatch",
        "--max-jobs",
    ),
}


class GroupedCommand(click.Command):
    """This command lists its options under headings."""

    def format_options(self, context: click.Context, formatter: click.HelpFormatter) -> None:
        rows: dict[str, list[tuple[str, str]]] = {heading: [] for heading in (_COMMON, *_SUBJECTS)}
        for option in sorted(self.get_params(context), key=_rank):
            if row := option.get_help_record(context):
                rows[_heading(option)].append(row)
        for heading, listed in rows.items():
            if listed:
                with formatter.section(heading):
                    formatter.write_dl(listed)


def _heading(option: click.Parameter) -> str:
    fitting = (heading for heading, flags in _SUBJECTS.items() if option.opts[-1] in flags)
    return next(fitting, _COMMON)


def _rank(option: click.Parameter) -> int:
    flag = option.opts[-1]
    return _LEADING.index(flag) if flag in _LEADING else len(_LEADING)
