"""Self-contained HTML pages. Templates extend `base.html` and use `macros.html`."""

import base64
import io
import math
from pathlib import Path
from typing import TYPE_CHECKING

from jinja2 import Environment, PackageLoader, StrictUndefined

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def data_url(picture: "Figure | bytes") -> str:
    """A figure, or the bytes of a PNG file, as the source of an embedded image."""
    if not isinstance(picture, bytes):
        buffer = io.BytesIO()
        picture.savefig(buffer, format="png", dpi=130)
        picture = buffer.getvalue()
    return "data:image/png;base64," + base64.b64encode(picture).decode()


def cell(value: object) -> str:
    """A value as a table shows it."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return "NA"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.2f}" if abs(value) >= 0.1 or value == 0 else f"{value:.2g}"
    if isinstance(value, list | tuple):
        return ", ".join(map(cell, value))
    return f"{value:,}" if isinstance(value, int) else str(value)


def write_page(template: str, path: Path, **content: object) -> None:
    """Render a template, with all text escaped. Every page needs `run`, the record of its job."""
    environment = Environment(
        loader=PackageLoader("cladescan.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(data_url=data_url, cell=cell)
    path.write_text(environment.get_template(template).render(**content), encoding="utf-8")
