"""PLINK's packing of calls, four people to a byte, lowest bits first."""

import numpy as np


def pack_calls(calls: np.ndarray) -> np.ndarray:
    """uint8 rows from int8 (variants, people): 00 is two ALT, 01 missing, 10 one ALT, 11 none.

    >>> bin(pack_calls(np.int8([[2, -1, 1, 0]]))[0, 0])
    '0b11100100'
    """
    calls = calls.view(np.uint8)
    codes = np.zeros((len(calls), -(-calls.shape[1] // 4) * 4), np.uint8)
    codes[:, : calls.shape[1]] = (3 - calls - (calls >> 1)) & 3
    # The product gathers the low two bits of four bytes in the top byte.
    return (codes.view("<u4") * np.uint32(0x01041040) >> 24).astype(np.uint8)
