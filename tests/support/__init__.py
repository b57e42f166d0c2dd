"""What the tests share: the command, servers, stand-ins and sample files."""

import pytest

pytest.register_assert_rewrite("support.cli", "support.folders", "support.registries")
