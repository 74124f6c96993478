"""Reading one column as a trait: who is a case, who a control, and who unknown."""

import numpy as np

from cladescan.core.errors import InputError
from cladescan.core.traits import Trait
from cladescan.io.table import listing
from cladescan.options.study import TraitOptions
from cladescan.prepare.columns import Column

_CASE_WORDS = {"case", "cases", "affected", "true", "yes"}
_CONTROL_WORDS = {"control", "controls", "unaffected", "false", "no"}
_NEARLY_ALL = 0.8


def _words(column: Column) -> np.ndarray:
    return np.array([label.casefold() for label in column.labels()], object)


def may_be_trait(column: Column, options: TraitOptions) -> bool:
    """Whether a column that nobody named holds numbers or a status, and is not all missing."""
    if column.missing().all():
        return False
    if column.is_numeric():
        return bool(np.nan_to_num(column.numbers()).any())
    known = _CASE_WORDS | _CONTROL_WORDS | {str(options.case_code).casefold()}
    return not known.isdisjoint(_words(column))


def _needs_case_code(column: Column, codes: list[str]) -> InputError:
    return InputError(
        f"The trait {column} has the values {listing(codes)}, so it is unclear who is a case. "
        "Say which with --case-code, or code controls 1 and cases 2."
    )


def _from_words(column: Column, options: TraitOptions) -> np.ndarray:
    words = _words(column)
    codes, chosen = set(words) - {""}, str(options.case_code).casefold()
    cases, controls = _CASE_WORDS, _CONTROL_WORDS
    if len(codes) <= 2 and chosen in codes:
        cases, controls = {chosen}, codes - {chosen}
    elif len(codes) == 2 and not codes <= cases | controls:
        raise _needs_case_code(column, sorted(codes))
    for row, word in enumerate(words):
        if word and word not in cases and word not in controls:
            raise column.table.error(
                row, f"{column.name} is {word!r}; expected a number, case, control or NA."
            )
    return np.array([word in cases if word else np.nan for word in words], np.float64)


def _case_and_control(
    column: Column, codes: list[float], options: TraitOptions, notes: list[str]
) -> tuple[float, float] | None:
    """The codes of a case and of a control, any other being missing; None for a quantity."""
    plink = set(codes) <= {0, 1, 2}
    if column.kind == "P" or (len(codes) > 2 and not plink and column.kind != "B"):
        return None
    spelled = [f"{code:g}" for code in codes]
    if str(options.case_code) in spelled and len(codes) == 2:
        chosen = spelled.index(str(options.case_code))
        return codes[chosen], codes[1 - chosen]
    if options.zero_one or column.kind == "B":
        if not set(codes) <= {0, 1}:
            reason = "--1" if options.zero_one else "its type B"
            raise InputError(
                f"The trait {column} has the values {listing(spelled)}, but {reason} means 0 for "
                "a control and 1 for a case. Recode it, or name the case code with --case-code."
            )
        return 1, 0
    if codes == [0, 1]:
        notes.append(f"{column.name} holds only 0 and 1, so 1 was taken as a case.")
        return 1, 0
    if len(codes) == 2 and codes != [1, 2]:
        raise _needs_case_code(column, spelled)
    if len(codes) == 3:
        notes.append(f"In {column.name}, 0 was taken as missing beside 1 and 2, as in PLINK.")
    if not plink:
        return None
    return (1, 2) if str(options.case_code) == "1" else (2, 1)


def read_trait(column: Column, options: TraitOptions, notes: list[str]) -> Trait:
    """A column as a trait. Its coding does not depend on who is kept."""
    if not column.is_numeric():
        return Trait(column.name, column.per_person(_from_words(column, options)), True)
    values = column.numbers()
    # A row that names nobody, such as a total, must not turn a status into a quantity.
    ours, plink = column.per_person(values), np.isin(values, (0, 1, 2))
    ours = ours[~np.isnan(ours)]
    codes = np.union1d(ours, values[plink]) if np.isin(ours, (0, 1, 2)).all() else np.unique(ours)
    coding = _case_and_control(column, codes.tolist(), options, notes)
    if not coding and column.kind != "P" and np.isin(ours, (0, 1, 2)).mean() > _NEARLY_ALL:
        others = listing([f"{code:g}" for code in codes if code not in (0, 1, 2)], 3)
        notes.append(
            f"{column.name} was analysed as a quantity, not a status, since it has {others}."
        )
    if coding:
        values = np.select([values == code for code in coding], [1.0, 0.0], np.nan)
    return Trait(column.name, column.per_person(values), coding is not None)
