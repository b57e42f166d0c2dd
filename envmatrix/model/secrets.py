"""Keeping credentials out of pins, logs and reports.

No list of bad names is complete, so a variable's value must look harmless to be shown
(`is_secret`), and plainer still to be stored in a file that others get (`is_private`).
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

MASK = "****"

# These are matched against a name's words, in capitals and joined by underscores.
_SECRET_NAME = re.compile(
    r"TOKEN(?!IZ|S(_|$))|SECRET|PASSW|PASSPHRASE|PASSCODE|CREDENTIAL|AUTH(?!OR(?!IZ))|BEARER"
    r"|WEBHOOK|COOKIE|CONN(ECTION)?_?STR|(KEYS?|PWD|(?<!BY)PASS)(_|\d|$)"
    r"|(^|_)(PW|PAT|DSN|JWT|OTP|SAS|SALT|CREDS?)(_|$)|(^|_)PIN$"
)
_KNOWN_SETTING = re.compile(
    r"(TF(?!_VAR)|XLA|KERAS|JAX|(PY)?TORCH[A-Z]*|TRITON|NVIDIA|CUDA|CUDNN|CUBLAS(LT)?|NCCL"
    r"|G?OMP|KMP|MKL|OPENBLAS|ONEDNN|DNNL)_\w+|PYTHON[A-Z_]+"
)
_SWITCH = re.compile(r"|[01]|true|false|yes|no|on|off|none", re.I)
_SHORT_WORD = re.compile(r"(?!.*[A-Za-z0-9]{15})(?:[A-Za-z0-9_.,+-]|:(?=\d)){0,20}")
_ORDINARY_TEXT = re.compile(r"""[\w\s.,:;=/+~^*|<>$'"(){}\[\]-]*""")
_MOST_PIECES = 7  # as in Depthwise Conv 2 d Native Backprop Filter
_LOCAL_PATH = re.compile(r"""(?:(?:^|(?<=[=:,\s"']))(?:/(?!/)|~/)|file:/)[^\s:,;"']*""")
_WEB_PATH = re.compile(r"https?://[^/\s]+(/\S+)", re.I)

_IN_URL = re.compile(
    r"(?<=://)(?!git@)[^/\s\"]+(?=@)"  # user and password
    r"|(?<=/t/)[\w-]{8,}(?=/)"  # a conda channel's token
)
_QUERY = re.compile(r"(?<=[?&])([\w.-]{1,80})=([\w%.+/=~-]+)")
_SIGNATURE = re.compile(r"sig|.*signature", re.I)
_WEBHOOK = re.compile(r"(://hooks\.[^/\s]+/|://\S{1,200}?/webhook\w*/)\S+")
_SETTING = re.compile(r"(?<![\w.-])([\w.-]+)=([^,]*)")
# A bracket starts a pattern, as in --extract 'ms per token: (\d+)'.
_INNER_SETTING = re.compile(r"""(?<![\w.-])([\w.-]+)["']? ?[=:] ?["']?(?![(\[\\])([^\s,;&"']+)""")
_LOGIN = re.compile(r"(?<![\w.-])[\w.-]*:([^\s/]{1,200})@")
_HEADER = re.compile(r"\b(Bearer |Basic )(\S{8,})")


def redact(text: str) -> str:
    """Text without the credentials that its addresses hold."""

    def mask_parameter(found: re.Match[str]) -> str:
        is_masked = suggests_secret(found[1]) or _SIGNATURE.fullmatch(found[1])
        return f"{found[1]}={MASK}" if is_masked else found[0]

    return _QUERY.sub(mask_parameter, _IN_URL.sub(MASK, text))


def suggests_secret(name: str) -> bool:
    """Whether the name of a variable, an option or a parameter is one for a secret."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[^A-Za-z0-9]+", "_", name).upper()
    return name not in ("PWD", "OLDPWD") and _SECRET_NAME.search(words) is not None


def is_credential(name: str, value: str) -> bool:
    """Whether a variable is evidently a credential, by its name or by the form of its value."""
    if suggests_secret(name):
        return not _SWITCH.fullmatch(value)
    return any(inner_credentials(value)) or redact(value) != value or bool(_WEBHOOK.search(value))


def is_secret(name: str, value: str) -> bool:
    """Whether a variable may be a credential: its value is not just words, numbers and paths."""
    if suggests_secret(name) or is_credential(name, value):
        return True
    if MASK in value or _WEB_PATH.search(value):
        return True
    text = _LOCAL_PATH.sub("", value)
    is_ordinary = _ORDINARY_TEXT.fullmatch(text) is not None
    return not (is_ordinary and all(map(_is_word, re.findall(r"[A-Za-z0-9]+", text))))


def is_private(name: str, value: str) -> bool:
    """Whether only a variable's name may go into a pin or an image."""
    if is_secret(name, value) or has_local_path(value):
        return True
    return not (_KNOWN_SETTING.fullmatch(name) or _SHORT_WORD.fullmatch(value))


def is_known_setting(name: str) -> bool:
    """Whether a variable is a framework's or a library's, and not the user's own."""
    return _KNOWN_SETTING.fullmatch(name) is not None


def has_local_path(value: str) -> bool:
    return _LOCAL_PATH.search(value) is not None


def _is_word(text: str) -> bool:
    """Whether letters and digits read as a name, such as resnet50v2, and not as a random key."""
    pieces = re.findall(r"[A-Z]?[a-z]+|[A-Z]+|[0-9]+", text)
    is_hexadecimal = re.fullmatch(r"[0-9a-fA-F]{8,}", text) and len(pieces) > 1
    if is_hexadecimal or any(len(piece) > 16 for piece in pieces):
        return False
    is_one_case = text in (text.lower(), text.upper())
    longest_plain_name = 16 if is_one_case else 8
    if len(pieces) <= 4 and len(text) <= longest_plain_name:
        return True
    # Any other must be pronounceable words in camel case, as Conv2DBackpropFilter is.
    words = [piece for piece in pieces if re.fullmatch(r"[A-Za-z]{3,}", piece)]
    spoken = [word for word in words if not re.search(r"[^aeiouyAEIOUY]{5}|[A-Z]{4}", word)]
    return len(pieces) <= _MOST_PIECES and sum(map(len, spoken)) >= 0.85 * len(text)


def inner_credentials(value: str) -> Iterator[str]:
    """The passwords and keys inside an address, a header or a connection string."""
    yield from _LOGIN.findall(value)
    yield from (token for _, token in _HEADER.findall(value))
    yield from _secret_settings(value)


def _secret_settings(value: str) -> Iterator[str]:
    for name, inner in _INNER_SETTING.findall(value):
        is_no_secret = _SWITCH.fullmatch(inner) or _is_harmless(name, inner)
        if suggests_secret(name) and not is_no_secret and inner not in ("Bearer", "Basic"):
            yield inner


def web_paths(value: str) -> list[str]:
    """What follows the host in each address. For a webhook, that is the secret."""
    return _WEB_PATH.findall(value)


def shown_value(name: str, value: str) -> str:
    """A variable's value, as it may appear in a name or a report."""
    if not is_secret(name, value):
        return value
    # Of an address that has no other secret than its login, the rest is worth showing.
    without_login = redact(value).replace(f"{MASK}@", "")
    is_only_login = MASK not in value and not is_secret(name, without_login)
    return redact(value) if is_only_login else MASK


def redact_command(arguments: Sequence[str]) -> list[str]:
    """A command line without its secrets, which may be variables or the values of options."""
    exported = {value for name, value in os.environ.items() if is_credential(name, value)}

    def is_exported(word: str) -> bool:
        return len(word) >= 8 and word in exported and not has_local_path(word)

    def mask_setting(found: re.Match[str]) -> str:
        name, value = found.groups()
        if is_exported(value) or (suggests_secret(name) and not _is_harmless(name, value)):
            return f"{name}={MASK}"
        is_variable = name.isupper() or name.startswith("env.")
        return f"{name}={shown_value(name, value)}" if is_variable else found[0]

    def redacted(earlier: str, word: str) -> str:
        if is_exported(word) or _is_secret_option(earlier, word):
            return MASK
        word = _HEADER.sub(rf"\1{MASK}", _WEBHOOK.sub(rf"\1{MASK}", word))
        word = redact(_SETTING.sub(mask_setting, word))
        # One word may be a whole command, as after `sh -c`.
        inner = [text.strip("\"'") for text in word.split()]
        passwords = [value for flag, value in pairwise(inner) if _is_secret_option(flag, value)]
        for password in (*passwords, *filter(is_exported, inner), *_secret_settings(word)):
            word = word.replace(password, MASK)
        return word

    return [redacted(earlier, word) for earlier, word in pairwise(["", *arguments])]


def _is_secret_option(option: str, value: str) -> bool:
    is_option = option.startswith("-") and "=" not in option and not value.startswith("--")
    return is_option and suggests_secret(option) and not _is_harmless(option, value)


def _is_harmless(option: str, value: str) -> bool:
    """Whether an option with a secret's name has none, as in --use-auth true or --key-dim 64."""
    if option == "--pass-env":  # ours: it takes a variable's name, and a key is not made of words
        return value.isidentifier() and all(map(_is_word, value.split("_")))
    if option == "--pin" and re.search("[./:]", value):  # ours: it takes a file, and not a code
        return True
    is_a_size = value.isdecimal() and not suggests_secret(re.split("[-_]", option)[-1])
    return option.startswith("-") and (is_a_size or _SWITCH.fullmatch(value) is not None)
