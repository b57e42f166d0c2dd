"""Finding the mount that a path is on."""

from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st


@given(st.text("ab \t\n\\é01", min_size=1))
def test_a_mount_is_found_whatever_its_name(name):
    from envmatrix.store.filesystem import mount_of

    written = "".join(f"\\{ord(c):03o}" if c in " \t\n\\" else c for c in name)
    table = (
        f"auto /{written} autofs rw 0 0\nserver /{written} nfs rw,nolock 0 0\n"
        f"disk / ext4 rw 0 0\nother /{written}x xfs rw 0 0\n"
    )
    assert mount_of(Path("/", name, "home"), table) == ("nfs", ["rw", "nolock"])
    assert mount_of(Path("/", f"{name}y"), table) == ("ext4", ["rw"])
