"""The `cladescan` command: parse, call the public function of the same name, print."""

import logging
import os
import sys
from collections.abc import Sequence
from dataclasses import fields
from typing import Annotated, TypeVar

from cyclopts import App, Parameter

import cladescan
from cladescan.core.errors import InputError
from cladescan.options.run import RunOptions

Group = TypeVar("Group")
Flat = Annotated[Group, Parameter(name="*")]

app = App(
    name="cladescan",
    help=cladescan.__doc__,
    version=cladescan.__version__,
    default_parameter=Parameter(negative_iterable=(), negative_none=(), consume_multiple=True),
    result_action="return_none",
)


def _call(function: str, options: RunOptions, **inputs: object) -> None:
    if options.out is None:
        raise InputError("Say where to write the results with --out.")
    # These pools size themselves on import, which has not happened yet.
    os.environ["POLARS_MAX_THREADS"] = str(options.num_threads)
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    given = {field.name: getattr(options, field.name) for field in fields(options)}
    print(getattr(cladescan, function)(**inputs, **given).summary())


def main(arguments: Sequence[str] | None = None) -> None:
    """Run one command. Bad input ends with one message and status 1."""
    log = logging.getLogger("cladescan")
    log.handlers = [logging.StreamHandler(sys.stderr)]
    log.setLevel(logging.INFO)
    try:
        app(arguments)
    except (InputError, OSError) as error:
        sys.exit(f"Error: {error}")
