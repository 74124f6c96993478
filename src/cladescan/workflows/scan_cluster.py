"""Run a scan's windows on Dask workers, which open the inputs themselves and return tables."""

import logging
import os
import uuid
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from cladescan.core.errors import InputError
from cladescan.core.genotypes import Panel, Study
from cladescan.core.region import Region
from cladescan.options.scan import ScanOptions
from cladescan.workflows import scan_worker
from cladescan.workflows.analysis import Inputs
from cladescan.workflows.job import Advance
from cladescan.workflows.scan_fingerprint import Fingerprint
from cladescan.workflows.scan_parts import Parts

if TYPE_CHECKING:
    from distributed import Client

log = logging.getLogger(__name__)


@contextmanager
def connected(
    client: "Client | None", inputs: Inputs, options: ScanOptions
) -> Iterator["Client | None"]:
    """The caller's client, one that is opened for `--scheduler`, or None for a scan done here."""
    if client is None and options.scheduler is None:
        yield None
        return
    if client is not None and options.scheduler is not None:
        raise InputError("Give either `client` or `scheduler`, not both.")
    if options.shard is not None:
        raise InputError("--shard and a Dask cluster both share out the windows. Use one of them.")
    if isinstance(inputs.study, Study) or isinstance(inputs.panel, Panel):
        raise InputError(
            "Dask workers read the genotypes themselves: give the study and the panel as paths "
            "that they can reach."
        )
    if not find_spec("distributed"):
        raise InputError("--scheduler needs Dask: pip install 'cladescan[cluster]'.")
    if client is not None or options.dry_run:
        yield client
        return
    from distributed import Client
    from distributed.utils import silence_logging_cmgr

    try:
        opened = Client(options.scheduler, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(
            f"Could not connect to the Dask scheduler at {options.scheduler}: {error}. Check that "
            "it is running, and for tls:// that Dask's configuration names the certificates."
        ) from error
    try:
        yield opened
    finally:
        with silence_logging_cmgr(logging.CRITICAL):  # Closing a lost connection logs a traceback.
            opened.close()


def _absolute(value: object) -> object:
    if isinstance(value, tuple):
        return tuple(map(_absolute, value))
    return Path(value).absolute() if isinstance(value, str | os.PathLike) else value


def _order(inputs: Inputs, options: ScanOptions, fingerprint: Fingerprint) -> scan_worker.Order:
    """Workers may have another working directory, and their own task slots are their threads."""
    paths = {name: _absolute(getattr(options, name)) for name in options.path_options}
    return scan_worker.Order(
        uuid.uuid4().hex,
        {name: _absolute(given) for name, given in vars(inputs).items()},
        replace(options, threads=1, **paths),  # type: ignore[arg-type]
        fingerprint,
    )


def run_on_cluster(
    client: "Client",
    inputs: Inputs,
    options: ScanOptions,
    fingerprint: Fingerprint,
    tiles: Sequence[Region],
    parts: Parts,
    advance: Advance,
) -> None:
    """Save each window as it comes back. Dask gives those of a lost worker to another."""
    from distributed import KilledWorker, as_completed

    if not client.nthreads():
        log.info("Waiting for a worker to join the cluster.")
    order = _order(inputs, options, fingerprint)
    name = f"cladescan-{order.name}"
    sent = client.submit(order.itself, key=f"order-{name}")  # Once, not with each window.
    waiting = {
        client.submit(scan_worker.do_window, tile, sent, key=f"window-{name}-{index}"): tile
        for index, tile in enumerate(sorted(tiles, key=lambda tile: -tile.length))
    }
    try:
        for future in as_completed(waiting, loop=client.loop):
            parts.save(waiting[future], future.result())
            advance(waiting.pop(future).length)
            future.release()
    except KilledWorker as error:
        raise InputError(
            f"Every worker that tried {waiting[future]} died, most likely for lack of memory. "
            "--dry-run --threads N says what a worker of N threads needs."
        ) from error
    except CancelledError as error:
        raise ConnectionError("The Dask scheduler was lost, or cancelled the scan") from error
    finally:
        sent.release()
        for unfinished in waiting:
            unfinished.release()
    with suppress(OSError):
        client.run(scan_worker.forget, order.name, on_error="ignore")
