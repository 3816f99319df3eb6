"""Tables in Excel, Parquet, ARFF and LIBSVM files, each through its library."""

import io
import re
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from acdl._cells import typed_column
from acdl._errors import UsageError
from acdl._memory import require_memory
from acdl._messages import listed
from acdl.datasets import grid
from acdl.datasets.dataset import Dataset
from acdl.datasets.grid import TOO_LARGE, Grid
from acdl.datasets.layout import Layout
from acdl.datasets.review import warn

LIBSVM_LINE = re.compile(r"(#.*\n|\s)*[+-]?[\d.]+([ \t]+(\d+|qid):[\d.eE+-]+)+[ \t]*(#.*)?(\n|$)")


def read_workbook(path: Path, layout: Layout) -> Grid:
    import python_calamine

    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            n_bytes = sum(member.file_size for member in archive.infolist())
        require_memory(6 * n_bytes, f"Reading {path}", TOO_LARGE)
    try:
        with python_calamine.CalamineWorkbook.from_path(path) as book:
            values = book.get_sheet_by_name(_sheet(path, book, layout)).to_python()
    except python_calamine.CalamineError as error:
        raise UsageError(f"Cannot read {path} as a workbook: {error}") from error

    def text(value: object) -> str:
        if isinstance(value, float):
            return repr(value).removesuffix(".0").replace(".", layout.decimal or ".")
        return str(value)

    rows = [[text(value) for value in row] for row in values]
    filled = [i for i, row in enumerate(rows) if not grid.is_blank(row)]
    if not filled:
        raise UsageError(f"{path} is empty.")
    grid.check_width(path, len(rows[0]))
    head = [rows[i] for i in filled[: grid.MAX_TITLE_ROWS + 1]]
    above = head[: grid.find_top(head, layout) + (layout.header is not False)]
    body = rows[filled[len(above) - 1] + 1 :] if above else rows
    cells = grid.text_columns(body, len(rows[0]))
    return grid.text_grid(path, layout, above, cells, np.arange(1, len(body) + 1))


def _sheet(path: Path, book: Any, layout: Layout) -> str:
    def merit(name: str) -> tuple[int, bool]:
        rows = book.get_sheet_by_name(name).to_python(nrows=2 * grid.MAX_TITLE_ROWS)
        n_named = (grid.names_in(list(map(str, row)), layout) for row in rows)
        return max(n_named, default=0), bool(rows)

    names, wanted = book.sheet_names, layout.sheet
    if wanted is None:
        if len(names) == 1:
            return names[0]
        first = max(names, key=merit)
        warn(f"Reading the sheet {first!r} of {listed(names)}. --sheet names another.")
        return first
    by_position = {f"{mark}{i}": name for i, name in enumerate(names, 1) for mark in ("", "#")}
    choices = by_position | {grid.plain(name): name for name in names}
    if grid.plain(wanted) not in choices:
        raise UsageError(f"{path} has no sheet {wanted!r}. It has {listed(names)}.")
    return choices[grid.plain(wanted)]


def read_parquet(path: Path) -> Grid:
    """A file, or a folder of the parts of one table."""
    import pyarrow.dataset

    try:
        source = pyarrow.dataset.dataset(path, format="parquet", partitioning="hive")
        schemas = [part.physical_schema for part in source.get_fragments()]
        if odd := next(
            (i for i, one in enumerate(schemas) if {*one.names} != {*schemas[0].names}), 0
        ):
            raise UsageError(f"{source.files[odd]} has other columns than {source.files[0]}.")
        grid.check_width(path, len(source.schema))
        require_memory(50 * source.count_rows() * len(source.schema), f"Reading {path}", TOO_LARGE)
        schema = pa.unify_schemas([source.schema, *schemas], promote_options="permissive")
        table = source.replace_schema(schema).to_table()
    except (pa.ArrowException, OSError) as error:
        raise UsageError(f"Cannot read {path} as Parquet: {error}") from error
    names = [name.strip() for name in table.column_names]
    index = (source.schema.pandas_metadata or {}).get("index_columns", [])
    return Grid(
        [typed_column(n, c.combine_chunks()) for n, c in zip(names, table.columns, strict=True)],
        np.arange(1, len(table) + 1),
        index=[
            name for name in names if name in index or re.fullmatch(r"__index_level_\d+__", name)
        ],
    )


def read_arff(path: Path, text: str) -> Grid:
    import arff

    # The library knows no dates, and would cut the fraction off a number declared as an integer.
    attribute = r"""(?im)^\s*(@attribute)\s+('.*'|".*"|\S+)\s+"""
    text = re.sub(attribute + r"date\b.*", r"\1 \2 string", text)
    text = re.sub(attribute + r"(integer|real|numeric)\b.*", r"\1 \2 real", text)
    text = re.sub(r"(?im)^\s*(@attribute|@relation)\s+", r"\1 ", text)
    try:
        content = arff.loads(text)
    except (arff.ArffException, ValueError) as error:
        raise UsageError(f"Cannot read {path} as ARFF: {error}") from error
    attributes, rows = content["attributes"], content["data"]
    grid.check_width(path, len(attributes))
    columns = [
        typed_column(name, pa.array([row[place] for row in rows]), isinstance(kind, list))
        for place, (name, kind) in enumerate(attributes)
    ]
    usual_label = columns[-1].name if columns[-1].is_text else None
    return Grid(columns, np.arange(1, len(rows) + 1), usual_label=usual_label)


def read_libsvm(path: Path, text: str, layout: Layout) -> Dataset:
    """Columns are named by their indices, so a file that lacks the first or last still matches."""
    from sklearn.datasets import load_svmlight_file

    try:
        sparse, targets = load_svmlight_file(io.BytesIO(text.encode()), zero_based=True)
    except (ValueError, OverflowError) as error:
        raise UsageError(f"Cannot read {path} as LIBSVM: {error}") from error
    if len(targets) == 0:
        raise UsageError(f"{path} is empty.")
    if not np.isfinite(sparse.data).all():
        row = np.searchsorted(sparse.indptr, np.isfinite(sparse.data).argmin(), "right")
        raise UsageError(f"{path}, row {row}: a value is missing or infinite.")
    first = int(0 not in sparse.indices)
    width = len(layout.columns or ()) or layout.n_features or sparse.shape[1] - first
    require_memory(16 * len(targets) * width, f"Reading {path}", TOO_LARGE)
    if layout.columns and layout.columns[0] in ("0", "1"):
        first = int(layout.columns[0])
    if n_beyond := np.count_nonzero((sparse.indices < first) | (sparse.indices >= first + width)):
        warn(f"Passed over {n_beyond} value(s) of {path}, at indices that training did not have.")
    sparse.resize(len(targets), first + width)
    labels = np.array([repr(target).removesuffix(".0") for target in targets.tolist()])
    columns = np.array(layout.columns or [str(first + place) for place in range(width)])
    return Dataset(sparse[:, first:].toarray(), labels, columns=columns)
