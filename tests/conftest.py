"""Fixtures for what lies outside the repository: public data and other people's programs."""

import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def _lacking(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def shared():
    """The folder beside the checkout that holds `data/` and `expected/`."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "data").is_dir():
        _lacking("needs the public test data in ../shared")
    return folder


@pytest.fixture(scope="session")
def program():
    """`program("plink2")` is the path of that program."""
    return lambda name: shutil.which(name) or _lacking(f"needs {name} on the PATH")
