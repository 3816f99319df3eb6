"""From a table's cells to a data set: which column is the label, a group or a feature."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from acdl._utils.errors import UsageError
from acdl._utils.memory import check_size
from acdl._utils.messages import abridged, listed, warn
from acdl._utils.types import Array
from acdl.datasets.dataset import Dataset, Origin
from acdl.datasets.leaks import without_leaks
from acdl.tables import cells
from acdl.tables.bad_cells import Wording
from acdl.tables.grid import Grid, column_name, names_in, plain
from acdl.tables.layout import Layout
from acdl.tables.numerals import is_formatted, is_number

_ELEMENT = re.compile(r"\[\d+\]$")  # the feature `embedding[3]` is from the column `embedding`
_NAME_THE_MARK = "Name the decimal mark with --decimal . or --decimal ,"


def read_table(grid: Grid, layout: Layout) -> Dataset:
    """Return a table's samples, with each column in the role that the layout gives it."""
    if len(grid) == 0:
        raise UsageError(f"{grid.path} has no rows below its header.")
    layout = layout.among(lambda name: plain(name) in grid.by_name)
    label = _label_column(grid, layout)
    _check_header(grid, layout)
    labels = np.empty(0, str) if label is None else grid.texts(label)
    if label is not None and (layout.is_training or layout.is_test_set):
        grid = _without_unlabelled(grid, label, np.flatnonzero(labels == ""))
        labels = labels[labels != ""]
    roles = (layout.groups, layout.time, layout.fold_column)
    groups, time, folds = (grid.find(name)[0] if name else None for name in roles)
    features = _feature_columns(grid, layout, {label, groups, time, folds})
    _check_errors(grid, label, groups, time, folds, *features.values())
    X, categories, schema = _parse(grid, layout, features)
    order = slice(None) if time is None else _time_order(grid, layout, time)

    label_name = None if label is None else grid.names[label]
    if label is not None and (not label_name or grid.names.count(label_name) > 1):
        label_name = f"#{label + 1}"
    kept = {grid.names[i]: grid.head(i, len(grid)) for i in grid.find(*layout.keep)}
    formatted = [name for name, i in features.items() if is_formatted(grid.columns[i])]
    data = Dataset(
        X[order],
        labels[order],
        groups=None if groups is None else grid.texts(groups, required=True)[order],
        columns=np.array(list(schema.kinds)),
        categories=categories,
        schema=schema,
        origin=Origin(grid.names, label_name, grid.has_header, kept, formatted),
        is_timed=time is not None,
        folds=None if folds is None else grid.texts(folds, required=True)[order],
    )
    if not layout.is_training:
        return data
    included = grid.find(*layout.include)
    coded = grid.find(*layout.categorical)  # the name of such a column is no sign of an id
    checked = {n: "" if i in coded else n for n, i in features.items() if i not in included}
    return without_leaks(data, grid.path, checked)


def _label_column(grid: Grid, layout: Layout) -> int | None:
    if layout.label:
        return grid.find(layout.label)[0]
    if not layout.needs_labels:
        return None
    if grid.usual_label is None:
        raise UsageError(f"Give --label one of the columns of {grid.path}: {listed(grid.names)}.")
    warn(f"Taking {grid.names[grid.usual_label]!r} for the classes.")
    return grid.usual_label


def _check_header(grid: Grid, layout: Layout) -> None:
    """Refuse a first row that looks like data, unless it has a name that was asked for."""
    if layout.header is not None or not grid.is_text:
        return
    found = names_in(grid.names, layout)
    is_numbered = grid.names in ([str(i + k) for i in range(len(grid.names))] for k in (0, 1))
    has_all_columns = layout.columns is not None and found >= {*map(plain, layout.columns)}
    if has_all_columns or any(is_numbered or not is_number(name) for name in found):
        return
    for name, column in zip(grid.names, grid.columns, strict=True):
        if is_number(name) or (name and name in map(column_name, column.unique().tolist())):
            raise UsageError(
                f"The first row of {grid.path} looks like data: {listed(grid.names, 6)}. Give "
                "--no-header if it is, and --header if it names the columns."
            )
    warn(f"Taking {listed(grid.names, 6)} for the header. If it is data, give --no-header.")


def _without_unlabelled(grid: Grid, label: int, rows: Array) -> Grid:
    _check_errors(grid, label)
    if len(rows) == len(grid):
        raise UsageError(f"No row of {grid.path} has a label in {grid.names[label]!r}.")
    if len(rows):
        warn(f"Left out {len(rows)} row(s) with no label. The first is {grid.locate(rows[0])}.")
    return grid.without(rows)


def _check_errors(grid: Grid, *columns: int | None) -> None:
    if bad := [cell for index, found in grid.errors.items() if index in columns for cell in found]:
        raise UsageError(
            f"{grid.path} has no value in {abridged(bad, 20)}. Correct or empty these cells, or "
            "open and save the workbook so that it stores its formulas' results."
        )


def _feature_columns(grid: Grid, layout: Layout, taken: set[int | None]) -> dict[str, int]:
    """Return the indices, by name, of training's features, or else of the columns with no role."""
    if layout.columns is not None:
        names = (n if plain(n) in grid.by_name else _ELEMENT.sub("", n) for n in layout.columns)
        wanted = list(dict.fromkeys(names))
        return dict(zip(wanted, grid.find(*wanted), strict=True))
    taken = taken | {*grid.find(*layout.keep, *layout.ignore)}
    included = grid.find(*layout.include)
    features = {}
    for index, name in enumerate(grid.names):
        if index in taken:
            continue
        texts = [] if name else [text.strip() for text in grid.head(index, len(grid))]
        if index in grid.no_features and index not in included:
            warn(f"Left out {name!r}, which is {grid.no_features[index]}.")
        elif name in features:
            raise UsageError(f"{grid.path} has 2 columns named {name!r}. Rename them.")
        elif name:
            features[name] = index
        elif any(texts) and (index or any(re.fullmatch(r"-?\d*[.,]\d+", t) for t in texts)):
            raise UsageError(
                f"{grid.path}: column {index + 1} has no name. Give it one, or leave it out with "
                f"--ignore '#{index + 1}'. For a header of two rows, give --header-rows 2."
            )
        elif any(texts):
            warn(f"Left out the first column of {grid.path}, which names the rows.")
    if not features:
        raise UsageError(f"{grid.path} has no columns of features.")
    return features


def _parse(grid: Grid, layout: Layout, features: dict[str, int]) -> cells.Parsed:
    """Parse the features, which the schema's kinds name in order. A list gives several."""
    coded = grid.find(*layout.categorical)
    declared: dict[int, cells.Kind] = grid.kinds | dict.fromkeys(coded, "category")
    kinds = {name: declared[index] for name, index in features.items() if index in declared}
    remedy = "Correct such cells, or name the column after --ignore or --categorical."
    if not layout.is_training:
        remedy = "Correct such cells."
        known = layout.schema.kinds
        kinds = {n: known.get(n, known.get(f"#{i + 1}", "number")) for n, i in features.items()}
        coded = [features[name] for name in kinds if kinds[name] == "category"]
    wording = Wording(grid.locate, remedy, _NAME_THE_MARK)
    columns: dict[str, Any] = {}
    for name, index in features.items():
        whole = grid.columns[index]
        columns |= {name: whole} if index in coded else cells.vector_columns(name, whole, wording)
    check_size(grid.path, len(grid), len(columns))
    if layout.columns is not None and (unmatched := columns.keys() ^ {*layout.columns}):
        name = _ELEMENT.sub("", min(unmatched))
        raise UsageError(f"{grid.path}: the lists in {name!r} had another length in training.")
    years = layout.schema.first_years  # by position, if the model knows no names
    years = years | {n: years[f"#{i + 1}"] for n, i in features.items() if f"#{i + 1}" in years}
    schema = replace(layout.schema, kinds=kinds, first_years=years)
    if not schema.thousands:
        schema = replace(schema, decimal=grid.decimal or schema.decimal)
    columns = {name: columns[name] for name in layout.columns or columns}
    parsed = cells.parse(columns, schema, wording, layout.decimal)
    if not layout.allow_missing and np.isnan(parsed.values).any():
        row, column = np.argwhere(np.isnan(parsed.values))[0]
        raise UsageError(
            f"{grid.locate(row)}, column {list(columns)[column]!r}: the value is missing, and the "
            "model was trained on a table without missing values. Fill it in, or remove the row."
        )
    return parsed


def _time_order(grid: Grid, layout: Layout, time: int) -> Array:
    wording = Wording(grid.locate, "Correct it.", _NAME_THE_MARK)
    schema = cells.Schema(decimal=grid.decimal, day_first=layout.schema.day_first)
    times = cells.parse({grid.names[time]: grid.columns[time]}, schema, wording, layout.decimal)
    if len(bad := np.flatnonzero(np.isnan(times.values) | bool(times.categories))):
        raise UsageError(f"{grid.locate(bad[0], time)}: --time needs a number or a date.")
    return np.argsort(times.values[:, 0], kind="stable")
