"""What several workflows' tests share."""

import pytest

from tests.small_genome import write_genome


@pytest.fixture(scope="session")
def genome(tmp_path_factory):
    return write_genome(tmp_path_factory.mktemp("genome"))
