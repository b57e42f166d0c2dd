"""The same three packages, in each shape that pip, conda and uv list them in."""

import json

PACKAGES = {"numpy": "1.23.5", "tensorflow": "2.10.1", "typing-extensions": "4.4.0"}


def rows(form, head="", tail=""):
    return head + "".join(form.format(*pair) + "\n" for pair in PACKAGES.items()) + tail


SHAPES = [
    ("pip-freeze", rows("{}=={}")),
    ("pip-freeze", rows("{}=={} \\\n    --hash=sha256:00\n    # via -r in.txt")),
    ("pip-list", rows("{:18}{}", "Package           Version\n----------------- -------\n")),
    ("pip-list", rows("{} ({})", "DEPRECATION: The default format will switch to columns.\n")),
    ("pip-list", rows("| {} | {} |", "| Package | Version |\n|---|---|\n")),
    ("pip-list", json.dumps([{"name": n, "version": v} for n, v in PACKAGES.items()])),
    ("conda-list", rows("{:12} {:8} py310h1_0  conda-forge", "# Name  Version  Build  Channel\n")),
    ("conda-export", rows("{}={}=py310h1_0", "# platform: linux-64\n")),
    ("conda-explicit", rows("https://example.org/c/{}-{}-py310h1_0.conda#00ff", "@EXPLICIT\n")),
    ("conda-yaml", rows("  - {}={}=py310h1_0", "name: a\ndependencies:\n", "prefix: /a\n")),
    ("conda-yaml", rows("- {}=={}", "name: a\ndependencies:\n- pip:\n")),  # lost its indentation
    ("conda-yaml", "dependencies: [{pip: [" + rows("{}=={},") + "]}]\n"),
    ("conda-history", rows("+defaults::{}-{}-py310h1_0", "==> 2023-01-02 03:04:05 <==\n")),
    ("pylock", rows('[[packages]]\nname = "{}"\nversion = "{}"', 'lock-version = "1.0"\n')),
    ("uv-lock", rows('[[package]]\nname = "{}"\nversion = "{}"', "version = 1\n")),
]
