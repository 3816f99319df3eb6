"""What a table's cells mean. Files and data frames alike are parsed through here."""

import re
import unicodedata
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from acdl._utils.checks import check_choice
from acdl._utils.errors import UsageError, checking_input
from acdl._utils.messages import listed, warn
from acdl._utils.types import Array
from acdl.tables import dates
from acdl.tables.bad_cells import BadCells, Wording
from acdl.tables.numerals import (
    AMOUNT,
    DURATION,
    NO_NUMBER,
    NUMBER,
    PLAIN,
    WITH_UNIT,
    decimal_mark,
    plain_numbers,
    read_amounts,
    resolve_amounts,
    written_numbers,
)
from acdl.tables.texts import (
    as_floats,
    as_text,
    contains,
    distinct,
    matches,
    missing_as_null,
    trimmed,
    unchunked,
)

Kind: TypeAlias = Literal["number", "category", "date"]

_LIST = rf"(?s)\[\s*{PLAIN['.']}([\s,].*)?\]"
_FEW_VALUES = 12
_SAMPLE_VALUES = 20_000  # so many different cells show what a column is
_ERRORS_SHOWN = 20


@dataclass(frozen=True)
class Schema:
    """The columns' kinds and the formats of numbers and dates. Parsing infers what is unset."""

    kinds: dict[str, Kind] = field(default_factory=dict)
    decimal: str | None = None
    thousands: bool = False  # the user named the decimal mark, so the other one groups digits
    day_first: bool | None = None  # in 01/02/2024
    # By column of dates: a year of two digits lies in the hundred years from this one.
    first_years: dict[str, int] = field(default_factory=dict)

    @property
    def spelling(self) -> dict[str, Any]:
        """What a model file keeps beside the columns' kinds."""
        return {key: value for key, value in vars(self).items() if key != "kinds"}

    def named(self, kind: Kind) -> list[str]:
        return [name for name in self.kinds if self.kinds[name] == kind]


class Parsed(NamedTuple):
    # NaN is a missing value. A category is its position in `categories`, and a date is in days.
    values: Array
    categories: dict[str, list[str]]  # an empty column counts as text, with none
    schema: Schema  # its kinds name the columns of `values`, in order


def parse(
    columns: Mapping[str, pa.Array], schema: Schema, wording: Wording, decimal: str | None = None
) -> Parsed:
    """Turn columns of numbers, or of text without nulls, into a matrix of floats.

    `decimal` is the mark that the user named. An error names a bad cell of every bad column.
    """
    check_choice("decimal", decimal, None, ".", ",")
    if decimal is None and schema.thousands:
        with suppress(UsageError):  # this table may come from another program than training's
            return parse(columns, schema, wording, schema.decimal)
    X = np.empty((len(next(iter(columns.values()))), len(columns)))
    kinds, categories, errors, amounts = {}, {}, {}, {}
    for index, (name, cells) in enumerate(columns.items()):
        try:
            whole = unchunked(cells)
            kind, numbers = _plain_values(whole, schema.kinds.get(name), decimal)
            if numbers is None:
                texts, codes = distinct(whole)
                kind = kind or _infer_kind(texts, np.bincount(codes))
                if kind == "number" and matches(trimmed(texts), AMOUNT).any():
                    amounts[name] = read_amounts(trimmed(texts), codes, decimal)
                    numbers = next(iter(amounts[name].values()))
                elif kind == "number":
                    numbers = written_numbers(trimmed(texts), codes, decimal)
                elif kind == "date":
                    numbers, schema = _days(name, trimmed(texts), codes, schema)
                else:
                    numbers, categories[name] = _categories(texts, codes)
            if np.isinf(numbers).any():
                raise BadCells(np.isinf(numbers), NO_NUMBER)
        except BadCells as error:
            errors[name] = error.describe(name, cells, wording)
            continue
        if name not in schema.kinds and np.isnan(numbers).all():
            kind = "category"
            categories[name] = []
        elif kind == "date" and name not in schema.first_years and not np.isnan(numbers).all():
            first = dates.middle_century(*1970 + np.nanquantile(numbers, [0, 1]) // 365.25)
            schema = replace(schema, first_years=schema.first_years | {name: first})
        kinds[name] = kind or "number"
        X[:, index] = numbers
    if errors:
        lines = list(errors.values())[:_ERRORS_SHOWN]
        if others := list(errors)[_ERRORS_SHOWN:]:
            lines.append(f"Likewise the columns {listed(others, 200)}.")
        raise UsageError("\n".join([*lines, wording.bad_cells]))

    # An amount such as $1,234 is ambiguous until all columns have shown their decimal mark.
    numeric = {
        name: cells
        for name, cells in columns.items()
        if kinds[name] == "number" and name not in amounts and not contains(cells, ":")
    }
    mark = decimal or decimal_mark(numeric, schema.decimal, wording)
    shown = {mark for readings in amounts.values() if len(readings) == 1 for mark in readings}
    if amounts and not mark:
        mark = shown.pop() if len(shown) == 1 else schema.decimal
    for index, (name, cells) in enumerate(columns.items()):
        if len(amounts.get(name, {})) > 1:
            X[:, index] = resolve_amounts(name, cells, amounts[name], mark, wording)
    schema = replace(schema, kinds=kinds, decimal=mark or ".", thousands=decimal is not None)
    return Parsed(X, categories, schema)


def typed(cells: pa.Array) -> tuple[pa.Array, Kind | None]:
    """Convert cells of any type for `parse`, and return the kind that their type declares."""
    if pa.types.is_decimal(cells.type) and cells.type.scale == 0:  # long ids stay apart as text
        return as_text(cells), "number"
    if pa.types.is_decimal(cells.type):  # a direct cast is not always the nearest float
        return cells.cast(pa.string()).cast(pa.float64()), "number"
    if pa.types.is_duration(cells.type):
        return pa.array(cells.to_numpy(zero_copy_only=False) / np.timedelta64(1, "s")), "number"
    if _is_numeric(cells.type) or _is_list_of_numbers(cells.type):
        return cells, None
    if pa.types.is_temporal(cells.type):
        return as_text(cells), "date"
    texts = as_text(cells)
    names, codes = distinct(texts.slice(0, _SAMPLE_VALUES))
    # Digits that are stored as text stay text, but many programs store dates and amounts so.
    kind = _infer_kind(names, np.bincount(codes))
    is_undeclared = kind == "date" or (kind == "number" and matches(names, AMOUNT).any())
    return texts, None if is_undeclared or pa.types.is_null(cells.type) else "category"


def vector_columns(name: str, cells: pa.Array, wording: Wording) -> dict[str, pa.Array]:
    """Split lists of numbers, such as embeddings, into `name[0]`, `name[1]`, ... Keep any other."""
    if contains(cells, "["):
        texts = trimmed(unchunked(cells))
        texts = pc.replace_substring(pc.replace_substring(texts, '"', ""), "'", "")
        if matches(texts.drop_null()[:200], _LIST).mean() <= 0.5:
            return {name: cells}
        texts = pc.utf8_trim(pc.replace_substring(texts, ",", " "), "[] \n")
        lists = pc.ascii_split_whitespace(missing_as_null(texts))
        numbers = plain_numbers(lists.flatten(), ".")
    elif _is_list_of_numbers(cells.type):
        lists = cells
        numbers = as_floats(cells.flatten())
    else:
        return {name: cells}
    lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
    width = int(np.bincount(lengths, lengths > 0).argmax())
    is_bad = (lengths != width) & (lengths > 0)
    if numbers is None:
        is_bad |= ~matches(texts, rf"(({PLAIN['.']}|(?i:nan|null|none))(\s+|$))*") & (lengths > 0)
    if numbers is None or is_bad.any():
        error = BadCells(is_bad, f"{{cell}} is no list of {width} numbers.{{more}}")
        raise UsageError(f"{error.describe(name, cells, wording)} {wording.bad_cells}")
    columns = np.full((width, len(lengths)), np.nan)
    columns[:, lengths > 0] = numbers.reshape(np.count_nonzero(lengths), width).T
    split = {f"{name}[{i}]": pa.array(column) for i, column in enumerate(columns)}
    return split or {name: as_text(cells)}


def as_frame(X: Any) -> tuple[Any, bool]:
    """Return X as a pandas data frame with named columns, and whether X had those names."""
    import pandas as pd
    from sklearn.utils import check_array

    if hasattr(X, "to_pandas"):
        X = X.to_pandas()
    if not isinstance(X, pd.DataFrame):
        X = np.array(X, object) if isinstance(X, list | tuple) else X
        with checking_input():
            X = pd.DataFrame(check_array(X, dtype=None, ensure_all_finite=False))
    if X.size == 0:
        raise UsageError(f"The table is empty: it has {len(X)} rows and {X.shape[1]} columns.")
    if not any(isinstance(name, str) for name in X.columns):
        return X.set_axis([f"x{i}" for i in range(X.shape[1])], axis=1), False
    X = X.set_axis([str(name) for name in X.columns], axis=1)
    if X.columns.has_duplicates:
        raise UsageError(f"Several columns are named {listed(X.columns[X.columns.duplicated()])}.")
    return X, True


def parse_frame(table: Any, schema: Schema) -> Parsed:
    """Parse a pandas data frame. Text may hold numbers, unless its dtype is `category`."""
    columns, declared = {}, {}
    for name, series in table.items():
        columns[name], kind = typed(cells_of(series))
        if kind and (kind != "category" or series.dtype.name == "category"):
            declared[name] = kind
    return parse(columns, replace(schema, kinds=declared | schema.kinds), Wording())


def cells_of(series: Any) -> pa.Array:
    try:
        return unchunked(pa.array(series, from_pandas=True))
    except (pa.ArrowException, OverflowError):  # objects of several types
        return pa.array(series.map(str).where(series.notna(), ""), pa.large_string())


def category_name(cell: str) -> str:
    """Return one name for the spellings that spreadsheets, Weka and pandas give a value."""
    name = re.sub(r"(?s)^'(.+)'$", r"\1", unicodedata.normalize("NFC", cell).strip())
    if name.lower() in ("true", "false"):
        return name.lower()
    return re.sub(r"^(-?\d+)\.0+$", r"\1", name)


def _plain_values(
    cells: pa.Array, kind: Kind | None, mark: str | None
) -> tuple[Kind | None, Array | None]:
    """Parse bare numbers or ISO dates quickly. For any other column, the values are None."""
    if kind in (None, "number") and (numbers := plain_numbers(cells, mark)) is not None:
        return "number", numbers
    if kind in (None, "date") and re.match(r"\d{4}-\d\d-", str(cells[0].as_py())):
        with suppress(pa.ArrowInvalid):
            times = missing_as_null(cells).cast(pa.timestamp("us"))
            return "date", dates.as_days(times.to_numpy(zero_copy_only=False))
    return kind, None


def _categories(texts: pa.Array, codes: Array) -> tuple[Array, list[str]]:
    # Only some need `category_name`, which would be slow on a million ids.
    is_odd = matches(texts, r"(?is)true|false|.*\.0+|[^\w].*|.*[^\w]|.*[^ -~].*")
    spelled = list(map(category_name, texts.filter(is_odd).to_pylist()))
    texts = pc.replace_with_mask(texts, is_odd, pa.array(spelled, texts.type))
    names = texts.filter(pc.not_equal(texts, "")).unique()
    names = names.sort() if len(names) <= _SAMPLE_VALUES else names  # so many are ids
    return as_floats(pc.index_in(texts, names))[codes], names.to_pylist()


def _infer_kind(texts: pa.Array, counts: Array) -> Kind:
    """Infer a column's kind from its distinct texts and their counts. A few words are typos."""
    texts = trimmed(texts[:_SAMPLE_VALUES])
    counts = counts[:_SAMPLE_VALUES]
    is_numeric = matches(texts, f"{NUMBER}|{AMOUNT}")
    is_word = ~is_numeric & texts.is_valid().to_numpy(zero_copy_only=False)
    n_words, n_numbers = counts[is_word].sum(), counts[is_numeric].sum()
    n_distinct_words, n_distinct_numbers = is_word.sum(), is_numeric.sum()
    if matches(texts, DURATION)[is_word].all() and not matches(texts, dates.DATE)[is_word].all():
        return "number"  # some last longer than a day, so they are no times of day
    # A few values such as 1:20 are likelier codes than times, and do no harm as categories.
    is_date = matches(texts, dates.DATE if n_distinct_words > _FEW_VALUES else dates.DATED)
    if counts[is_date].sum() > 0.9 * (n_words + n_numbers):
        return "date"
    if n_distinct_words > _FEW_VALUES and counts[matches(texts, WITH_UNIT)].sum() > n_words / 2:
        return "number"
    if n_words > n_numbers and n_distinct_words >= n_distinct_numbers:
        return "category"
    if n_words < max(3, 0.1 * (n_words + n_numbers)):
        return "number"
    are_codes = n_distinct_numbers <= min(_FEW_VALUES, n_numbers / 2)  # as in 1, 2, 3, more
    return "category" if are_codes or n_distinct_words > 2 * _FEW_VALUES else "number"


def _days(name: str, texts: pa.Array, codes: Array, schema: Schema) -> tuple[Array, Schema]:
    """Parse dates as days, and add their century and their order of day and month to the schema."""
    full = written = texts.fill_null("").to_pandas()
    if written.str.match(dates.SHORT_YEAR).any():
        year = schema.first_years.get(name) or dates.first_year(written)
        schema = replace(schema, first_years=schema.first_years | {name: year})
        full = dates.with_full_years(written, year)
    shown = dates.day_comes_first(written)
    day_first = schema.day_first if shown is None else shown
    days = dates.read_days(full, bool(day_first))
    day_first_days = dates.read_days(full, True) if day_first is None else days
    is_ambiguous = np.abs(days - day_first_days) > 0
    if is_ambiguous.any():
        if name in schema.kinds:
            problem = "{cell} may have the day or the month first. Write it as in 2024-01-31."
            raise BadCells(is_ambiguous[codes], problem)
        day_first = bool(np.nanstd(day_first_days) < np.nanstd(days))
        days = day_first_days if day_first else days
        first = "day" if day_first else "month"
        warn(f"Taking the {first} to come first in {name!r}, whose dates then lie closer.")
    is_bad = np.isnan(days) & (written != "").to_numpy()
    if is_bad.any():
        warn(f"{listed(written[is_bad], 3)} in {name!r} is no date, and counts as missing.")
    return days[codes], replace(schema, day_first=day_first)


def _is_numeric(dtype: pa.DataType) -> bool:
    return pa.types.is_integer(dtype) or pa.types.is_floating(dtype)


def _is_list_of_numbers(dtype: pa.DataType) -> bool:
    is_list = isinstance(dtype, pa.ListType | pa.LargeListType | pa.FixedSizeListType)
    return is_list and _is_numeric(dtype.value_type)
