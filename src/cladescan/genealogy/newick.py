"""A ranked tree as Newick text."""

import re
from collections.abc import Sequence

import numpy as np

from cladescan.genealogy.prior import expected_times


def newick(children: np.ndarray, names: Sequence[str]) -> str:
    """Lengths are expected coalescent times. The node below branch b is labelled `branch<b>`.

    >>> newick(np.array([[0, 1], [3, 2]]), ["a", "b's", "c"])
    "((a:0.333333,'b''s':0.333333)branch3:1,c:1.33333);"
    """
    times = expected_times(len(names))
    text = {
        tip: name if re.fullmatch(r"[\w.-]+", name) else "'" + name.replace("'", "''") + "'"
        for tip, name in enumerate(names)
    }
    for node, pair in enumerate(children.tolist(), len(names)):
        inner = ",".join(f"{text.pop(child)}:{times[node] - times[child]:.6g}" for child in pair)
        text[node] = f"({inner})" + (f"branch{node}" if text else ";")
    return text[node]
