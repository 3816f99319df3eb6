"""From a table with text, dates and missing values to numbers."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from acdl._utils.checks import check_counts
from acdl._utils.errors import UsageError
from acdl._utils.memory import require_memory
from acdl._utils.messages import listed, warn
from acdl._utils.stored import RECORD, Storable, Stored
from acdl._utils.types import Array
from acdl.tables.bad_cells import Wording
from acdl.tables.cells import Kind, Schema, as_frame, cells_of, parse_frame, vector_columns
from acdl.tables.dates import as_times, counts_time

RARE = "(rare)"
MISSING = "(gap)"


@dataclass(frozen=True)
class EncodedColumn:
    """One column of the table that the encoder uses, and where its outputs lie."""

    name: str
    start: int
    kind: Kind
    categories: list[str]
    rare: list[str] | None  # these share the code len(categories). None: all other text does
    has_missing: bool
    fill: float

    @property
    def levels(self) -> list[str]:
        return self.categories if self.rare == [] else [*self.categories, RARE]

    @property
    def is_binary(self) -> bool:
        """Two categories need only one indicator, that of the second."""
        return len(self.levels) == 2 and not self.has_missing

    @property
    def outputs(self) -> list[str]:
        shown = self.levels[1:] if self.is_binary else self.levels
        if self.has_missing:
            shown = [*shown, MISSING]
        names = [f"{self.name}={level}" for level in shown]
        return names if self.kind == "category" else [self.name, *names]

    @property
    def span(self) -> slice:
        return slice(self.start, self.start + len(self.outputs))

    @property
    def codes(self) -> dict[str, int]:
        """Each category's code by its name, and by its name in lower case where that is unique."""
        known = dict.fromkeys(self.rare or (), len(self.categories))
        known |= {name: code for code, name in enumerate(self.categories)}
        counts = Counter(name.casefold() for name in known)
        folded = {name.casefold(): c for name, c in known.items() if counts[name.casefold()] == 1}
        # pandas reads the code 007 as the number 7.
        bare = {name.lstrip("0") or "0": c for name, c in known.items() if name.isdecimal()}
        return bare | folded | known

    def recode(self, names: list[str]) -> Array:
        codes = self.codes
        other = len(self.categories) if self.rare is None else np.nan
        return np.array([codes.get(n, codes.get(n.casefold(), other)) for n in names], float)

    def expand(self, values: Array) -> Array:
        """Encode numbers or codes, with NaN for a missing value, as this column's outputs."""
        is_missing = np.isnan(values)
        if self.kind != "category":
            known = np.where(is_missing, self.fill, values)[:, None]
        elif self.is_binary:
            known = np.where(is_missing, 0.5, values)[:, None]
        else:
            known = values[:, None] == np.arange(len(self.levels))
        return np.column_stack([known, is_missing]) if self.has_missing else known

    def restore(self, outputs: Array) -> Array:
        if self.kind != "category":
            values = np.where(self.has_missing & (outputs[:, -1] > 0.5), np.nan, outputs[:, 0])
            return as_times(values).astype("datetime64[s]") if self.kind == "date" else values
        chosen = outputs[:, 0] > 0.5 if self.is_binary else outputs.argmax(axis=1)
        return np.array([*self.levels, np.nan], object)[chosen.astype(np.intp)]


class TableEncoder(TransformerMixin, Storable, BaseEstimator):
    """Turn a table with text, dates and missing values into finite numbers.

    Numbers and sums of money pass unchanged, percentages become fractions, and dates become days
    since 1970. A missing one gets the median, and a column that had some in training gets an
    indicator of them. Text and Boolean columns become an indicator per category, or one in all for
    two categories. Categories in under 1% of the rows, and under ten rows, share one, and their
    names are not kept. Empty columns, text that differs in nearly every row, and dates that count
    time are left out with a warning. A stray word in a column of numbers is an error. In a data
    frame, a column of equally long lists of numbers counts as the columns `name[0]`, `name[1]`, ...

    `transform` matches a data frame's columns by name, and categories in any letter case that
    training did not tell apart. Any other category counts as rare where some were pooled, and
    elsewhere as missing, with a warning.

    Parameters
    ----------
    categorical : list of str or int, default=None
        Names or positions of columns whose numbers are codes of categories.
    dates : list of str or int, default=None
        Columns of dates to keep, even if they are sorted, or are moments that never repeat.
    max_categories : int, default=64
        The most indicators of categories that one column gets. The least frequent are pooled.

    Attributes
    ----------
    categories_ : list
        For each column, its categories, or None if it holds numbers or dates.
    rare_categories_ : list
        For each column, None if every other category counts as rare, or else those that do.
    fills_ : ndarray of shape (n_features_in_,)
        The medians of the columns of numbers.
    has_gaps_ : ndarray of shape (n_features_in_,)
        Which columns had missing values in training.
    dates_ : list of str
        The columns that hold dates.
    spelling_ : dict
        The decimal mark, the order of day and month, and each column's century, for text that
        leaves them open.
    left_out_ : dict
        The reason for each column that is left out, by name.

    Examples
    --------
    >>> import pandas as pd
    >>> from acdl.features import TableEncoder
    >>> table = pd.DataFrame({"depth": [1, None, 3, 8], "soil": ["clay", "loam", "loam", "clay"]})
    >>> encoder = TableEncoder().fit(table)
    >>> encoder.get_feature_names_out().tolist()
    ['depth', 'depth=(gap)', 'soil=loam']
    >>> encoder.transform(table[:2]).tolist()
    [[1.0, 0.0, 0.0], [3.0, 1.0, 1.0]]
    """

    _stored = {
        "categories_": RECORD,
        "rare_categories_": RECORD,
        "fills_": Stored("features"),
        "has_gaps_": Stored("features", predicts=False),
        "left_out_": RECORD,
        "dates_": RECORD,
        "spelling_": RECORD,
    }

    def __init__(
        self,
        categorical: Sequence[str | int] | None = None,
        *,
        dates: Sequence[str | int] | None = None,
        max_categories: int = 64,
    ) -> None:
        self.categorical = categorical
        self.dates = dates
        self.max_categories = max_categories

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Learn each column's categories, or its median."""
        check_counts(2, max_categories=self.max_categories)
        table, has_names = as_frame(X)
        names = table.columns.tolist()
        named: dict[str, Kind] = dict.fromkeys(self._named("categorical", names), "category")
        named |= dict.fromkeys(self._named("dates", names), "date")
        table = with_vectors_split(table, named) if has_names else table
        names = table.columns.tolist()
        numbers, categories, schema = parse_frame(table, Schema(named))
        kept: list[list[str] | None] = [None] * len(names)
        rare: list[list[str] | None] = [[] for _ in names]
        fills = np.zeros(len(names))
        left_out = {}
        for index, (name, values) in enumerate(zip(names, numbers.T, strict=True)):
            known = values[~np.isnan(values)]
            if len(known) == 0:
                kept[index] = []
                left_out[name] = "empty"
            elif name in categories:
                counts = np.bincount(known.astype(np.intp))
                is_kept = self._frequent(counts, len(values))
                if reason := _reason_to_leave_out(counts, is_kept, len(values)):
                    kept[index] = []
                    left_out[name] = reason
                else:
                    kept[index] = np.array(categories[name], object)[is_kept].tolist()
                    rare[index] = [] if is_kept.all() else None
            elif schema.kinds[name] == "date" and name not in named and counts_time(known):
                left_out[name] = "counts time"
            else:
                fills[index] = np.median(known)
        if len(left_out) == len(names):
            raise UsageError(f"No column can serve as a feature. Left out: {_reasons(left_out)}.")
        if left_out:
            warn(f"Left out {_reasons(left_out)}.")
        self.categories_ = kept
        self.rare_categories_ = rare
        self.left_out_ = left_out
        self.fills_ = fills
        self.has_gaps_ = np.isnan(numbers).any(axis=0)
        self.dates_ = schema.named("date")
        self.spelling_ = schema.spelling
        self.n_features_in_ = len(names)
        self.__dict__.pop("feature_names_in_", None)
        if has_names:
            self.feature_names_in_ = np.array(names, object)
        return self

    def transform(self, X: ArrayLike) -> Array:
        """Return finite float64 rows, whose columns `get_feature_names_out` names."""
        values = self._codes(X)
        columns = self._columns()
        shape = len(values), columns[-1].span.stop
        require_memory(8 * shape[0] * shape[1], "Encoding the table", "Leave out columns of text.")
        X_out = np.empty(shape)
        for column, cells in zip(columns, values.T, strict=True):
            X_out[:, column.span] = column.expand(cells)
        return X_out

    def inverse_transform(self, X: ArrayLike) -> Any:
        """Return a data frame of the columns in use. Mixed categories give their largest part."""
        import pandas as pd

        check_is_fitted(self)
        X = np.asarray(X, np.float64)
        return pd.DataFrame({col.name: col.restore(X[:, col.span]) for col in self._columns()})

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> Array:
        """A column of numbers keeps its name, and an indicator is named `column=category`."""
        check_is_fitted(self)
        return np.array([name for column in self._columns() for name in column.outputs], object)

    def _summary(self) -> dict[str, list[str]]:
        """Return the columns' names under headings that say what was made of them."""
        columns = self._columns()
        text = [column for column in columns if column.kind == "category"]
        lines = {
            "Numbers": [repr(column.name) for column in columns if column.kind == "number"],
            "Dates": [repr(column.name) for column in columns if column.kind == "date"],
            "Categories": [f"{column.name!r} ({len(column.levels)})" for column in text],
            "With rare categories pooled": [
                repr(column.name) for column in text if column.rare != []
            ],
            "With missing values": [repr(column.name) for column in columns if column.has_missing],
            "Left out": [f"{name!r} ({why})" for name, why in self.left_out_.items()],
        }
        return {title: names for title, names in lines.items() if names}

    def _names(self) -> list[str]:
        default = (f"x{index}" for index in range(self.n_features_in_))
        return list(getattr(self, "feature_names_in_", default))

    def _kinds(self) -> dict[str, Kind]:
        kinds: dict[str, Kind] = {}
        for name, categories in zip(self._names(), self.categories_, strict=True):
            if categories is not None:
                kinds[name] = "category"
            else:
                kinds[name] = "date" if name in self.dates_ else "number"
        return kinds

    def _columns(self) -> list[EncodedColumn]:
        facts: Any = self.rare_categories_, self.has_gaps_.tolist(), self.fills_.tolist()
        columns: list[EncodedColumn] = []
        for (name, kind), kept, *others in zip(
            self._kinds().items(), self.categories_, *facts, strict=True
        ):
            if name not in self.left_out_:
                start = columns[-1].span.stop if columns else 0
                columns.append(EncodedColumn(name, start, kind, kept or [], *others))
        return columns

    def _check_loaded(self) -> None:
        Schema(**self.spelling_)
        if not all(isinstance(level, str) for column in self._columns() for level in column.codes):
            raise ValueError("its categories are not text")

    def _codes(self, X: ArrayLike) -> Array:
        """Return the columns in use as numbers and category codes, with NaN where missing."""
        check_is_fitted(self)
        columns = self._columns()
        schema = Schema(self._kinds(), **self.spelling_)
        values, categories, _ = parse_frame(self._select(X, columns), schema)
        unseen, filled = [], []
        for column, cells in zip(columns, values.T, strict=True):
            is_known = ~np.isnan(cells)
            if not (is_known.all() or column.has_missing):
                filled.append(column.name)
            if column.kind == "category":
                codes = column.recode(categories[column.name])
                unknown = np.array(categories[column.name], object)[np.isnan(codes)]
                if len(unknown):
                    unseen.append(f"{listed(unknown, 3)} in {column.name!r}")
                cells[is_known] = codes[cells[is_known].astype(np.intp)]
        if unseen:
            warn(f"Categories that training never saw count as missing: {'; '.join(unseen[:12])}.")
        if filled:
            warn(f"Filled missing values in {listed(filled)}, which had none in training.")
        return values

    def _select(self, X: ArrayLike, columns: list[EncodedColumn]) -> Any:
        import pandas as pd

        table, has_names = as_frame(X)
        if not (has_names and hasattr(self, "feature_names_in_")):
            if table.shape[1] != self.n_features_in_:
                raise UsageError(
                    f"X has {table.shape[1]} features, but TableEncoder is expecting "
                    f"{self.n_features_in_} features as input."
                )
            table = table.set_axis(self._names(), axis=1)
        names = set(self._names())
        if vectors := {name for name in table if f"{name}[0]" in names and name not in names}:
            split = with_vectors_split(table[sorted(vectors)])
            if extra := [name for name in split if name not in names]:
                raise UsageError(f"Training had no {extra[0]!r}: its lists had another length.")
            table = pd.concat([table, split], axis=1)
        if absent := [column.name for column in columns if column.name not in table.columns]:
            raise UsageError(f"The table has no column {listed(absent)}, which training had.")
        return table[[column.name for column in columns]]

    def _named(self, setting: str, names: list[str]) -> list[str]:
        given = getattr(self, setting)
        if given is None:
            return []
        given = [given] if isinstance(given, str) else list(given)
        for column in given:
            if column not in (names if isinstance(column, str) else range(len(names))):
                raise UsageError(
                    f"{setting} names {column!r}, but the columns are {listed(names)}."
                )
        return [column if isinstance(column, str) else names[column] for column in given]

    def _frequent(self, counts: Array, n_rows: int) -> Array:
        is_kept = counts >= np.clip(n_rows / 100, 2, 10)
        if (~is_kept).sum() <= 1 and len(counts) <= self.max_categories:
            return counts > 0  # pooling one category would only hide its name
        is_kept[np.argsort(-counts, kind="stable")[self.max_categories - 1 :]] = False
        return is_kept


def with_vectors_split(table: Any, whole: Collection[str] = ()) -> Any:
    """Return a data frame whose lists of numbers are columns, but for those named in `whole`."""
    import pandas as pd

    pieces = []
    start = 0
    for index, (name, dtype) in enumerate(table.dtypes.items()):
        if dtype.kind == "O" and name not in whole:
            columns = vector_columns(name, cells_of(table[name]), Wording())
            if name not in columns:
                numbers = {key: cells.to_numpy() for key, cells in columns.items()}
                pieces += [table.iloc[:, start:index], pd.DataFrame(numbers, table.index)]
                start = index + 1
    return pd.concat([*pieces, table.iloc[:, start:]], axis=1) if pieces else table


def _reason_to_leave_out(counts: Array, is_kept: Array, n_rows: int) -> str | None:
    if len(counts) == 1:
        return "the same in every row" if counts[0] == n_rows else None
    if len(counts) > 0.9 * counts.sum() and counts.sum() > 0.1 * n_rows:
        return "different in nearly every row"
    return None if is_kept.any() or counts.sum() < n_rows else "only rare categories"


def _reasons(left_out: dict[str, str]) -> str:
    by_reason = {why: [k for k, v in left_out.items() if v == why] for why in left_out.values()}
    return "; ".join(f"{listed(names)} ({why})" for why, names in by_reason.items())
