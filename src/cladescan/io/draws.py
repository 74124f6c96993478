"""Posterior draws as NetCDF-4 in ArviZ's layout: `arviz.from_netcdf(path)` opens the file."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

DRAWS_FORMAT = 1


def write_draws(
    path: Path,
    draws: Mapping[str, np.ndarray],
    dimension_of: Mapping[str, str],
    labels: Mapping[str, Sequence[str]],
) -> None:
    """Write arrays of shape (chains, draws), or with a third, labelled dimension."""
    import h5netcdf
    import h5py

    chains, length = next(iter(draws.values())).shape[:2]
    with h5netcdf.File(path, "w") as file:
        posterior = file.create_group("posterior")
        posterior.attrs.update(inference_library="cladescan", format_version=DRAWS_FORMAT)
        for name, size in (("chain", chains), ("draw", length)):
            posterior.dimensions[name] = size
            posterior.create_variable(name, (name,), data=np.arange(size))
        for name, texts in labels.items():
            if texts:
                posterior.dimensions[name] = len(texts)
                text = np.array(texts, object)
                posterior.create_variable(name, (name,), h5py.string_dtype(), data=text)
        for name, values in draws.items():
            if values.size:
                extra = (dimension_of[name],) if values.ndim == 3 else ()
                posterior.create_variable(name, ("chain", "draw", *extra), data=values)
