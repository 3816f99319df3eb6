"""Tables that list image files, with their labels in one column or one-hot."""

import functools
import os
import re
import warnings
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath

import numpy as np

from acdl._utils.errors import UsageError
from acdl._utils.files import relative_path
from acdl._utils.messages import listed, warn
from acdl.datasets import images
from acdl.datasets.images import ListedImage, absolute, has_image_suffix, is_image, part_named
from acdl.tables.cells import category_name
from acdl.tables.formats import TABLES, TEXTS, read_grid
from acdl.tables.grid import Grid, plain
from acdl.tables.layout import Layout
from acdl.tables.numerals import is_number
from acdl.tables.texts import distinct

_LABEL_NAMES = r"(class|label|category|target)( ?_?(name|id))?|labels|y"
_BIT = r"(?P<one>1([.,]0*)?(e\+?0+)?|true)|0([.,]0*)?(e\+?0+)?|false|"
_SPLIT_NAMES = r"(data[ _]?)?(split|partition)|is[ _]?(train|test|val).*"
_PART_NAMES = r"(data[ _]?)?(set|subset|part|usage)"  # these may also hold classes
_MAX_PARTS = 10
_MAX_TABLES = 20  # more are each image's own notes
_DEPTH = 3  # of the folders beside a table in which its images are looked for
_SAMPLE_ROWS = 200
_HEAD_BYTES = 2**16


class _ImageFinder:
    """Finds an image by its path from the table, or by its name, with or without the suffix."""

    def __init__(self, folder: Path, files: list[Path] | None = None) -> None:
        self._folder = folder
        self._files = files

    @functools.cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        by_name = defaultdict(list)
        for file in self._files or images.list_files(self._folder, _DEPTH):
            for name in {file.name, file.stem}:
                by_name[plain(name)].append(absolute(file))
        return by_name

    def __call__(self, table: Path, cell: str) -> list[Path]:
        """Return the best matches: one, unless the image is absent or the name is ambiguous."""
        written = PurePosixPath(cell.strip().replace("\\", "/"))
        with suppress(OSError):  # a cell may be too long for a name
            if (table.parent / written).is_file() and is_image(table.parent / written):
                return [absolute(table.parent / written)]
        found = list(filter(is_image, self._by_name.get(plain(written.name), [])))

        def score(image: Path) -> tuple[int, bool, bool]:
            folders = [image.parent.parts[::-1], written.parent.parts[::-1]]
            common = os.path.commonprefix(folders)  # noqa: RUF071  # it compares whole folders here
            is_below = image.is_relative_to(absolute(table.parent))
            return len(common), is_below, part in map(part_named, image.parts[-3:-1])

        part = part_named(table.stem) or "no part"
        best = max(map(score, found)) if len(found) > 1 else None
        return [image for image in found if best is None or score(image) == best]


def listings_in(folder: Path, files: list[Path], layout: Layout) -> list[ListedImage]:
    """Return the images that the tables in a folder list, with their labels and parts."""
    wanted = [layout.groups, layout.fold_column, *layout.keep]
    if images.is_in_path(layout.label) and all(map(images.is_in_path, filter(None, wanted))):
        return []
    tables = [file for file in files if file.suffix.lower() in TABLES]
    tables = [table for table in tables if not re.search("(?i)readme|submission", table.name)]
    if len(tables) > _MAX_TABLES:
        tables = [table for table in tables if table.parent == folder and table.suffix != ".txt"]
    find = _ImageFinder(folder, files)
    entries = []
    for path in tables[:_MAX_TABLES]:
        with warnings.catch_warnings(record=True, action="always") as notes:
            try:
                grid = _read(path, layout)
            except UsageError:
                if _names_images(path):
                    raise
                continue  # it is named among the files that are left out
        is_prediction_file = grid.names[:2] == ["file", "prediction"]
        if is_prediction_file or (column := _image_column(grid, find)) is None:
            continue
        for note in notes:
            warn(str(note.message))
        entries += _entries(grid, column, layout, find)
    return entries


def _is_listing(grid: Grid, layout: Layout, find: _ImageFinder) -> bool:
    """Return whether the samples are the images that a table names, and not its own rows."""
    if layout.takes_images is not None:
        return layout.takes_images and _image_column(grid, find) is not None
    named = [i for i in range(len(grid.names)) if any(map(has_image_suffix, grid.head(i, 5)))]
    if not named or layout.columns is not None or named[0] in _asked_for(grid, layout).values():
        return False
    _, others = _other_columns(grid, layout, named[0])
    if not others or named[0] in grid.find(*layout.include):
        return True
    if _image_column(grid, find) is None:
        return False
    name = grid.names[named[0]]
    are_labels = layout.label is None and (len(others) == 1 or _one_hot(grid, others))
    numbers = [grid.names[i] for i in others if any(map(is_number, grid.head(i, 5)))]
    if numbers and not are_labels:
        raise UsageError(
            f"{grid.path} names images, and also has numbers in {listed(numbers, 3)}. Learn from "
            f"the images with --include {name!r}, or from the columns with --ignore {name!r}."
        )
    warn(f"Reading the images that {grid.path} names. --ignore {name!r} reads its columns instead.")
    return True


def read_listing(grid: Grid, layout: Layout) -> list[ListedImage]:
    """Return the images that a table lists, or none if its own rows are the samples."""
    find = _ImageFinder(grid.path.parent)
    if not _is_listing(grid, layout, find):
        return []
    if any(map(has_image_suffix, grid.names)):
        grid = _read(grid.path, layout)
    column = _image_column(grid, find)
    if column is None:
        raise UsageError(f"The images that {grid.path} names are not in its folder, or below it.")
    return _entries(grid, column, layout, find)


def listed_paths(path: Path, layout: Layout) -> list[Path]:
    """Return the folders of the images that a table lists, or those images that lie beside it."""
    suffix = path.suffix.lower()
    if not path.is_file() or suffix not in TABLES or (suffix in TEXTS and not _names_images(path)):
        return []  # of a text that lists no images, only the start has been read
    with warnings.catch_warnings(action="ignore"), suppress(UsageError):
        entries = read_listing(_read(path, layout), layout)
        names = (relative_path(entry.image, path.parent) for entry in entries)
        places = {Path(name).parent if os.sep in name else Path(name) for name in names}
        return [Path(os.path.normpath(path.parent / place)) for place in sorted(places)]
    return []


def _names_images(path: Path) -> bool:
    """Return whether the suffix of an image occurs early in a file."""
    with path.open("rb") as stream:
        start = stream.read(_HEAD_BYTES).replace(b"\0", b"")  # as UTF-16 has them
    return any(has_image_suffix(f"_{end.decode()}") for end in re.findall(rb"\.[A-Za-z]+", start))


def _read(path: Path, layout: Layout) -> Grid:
    grid = read_grid(path, layout)
    if isinstance(grid, Grid) and any(map(has_image_suffix, grid.names)):  # it has no header
        grid = read_grid(path, replace(layout, header=False, training_header=()))
    if not isinstance(grid, Grid):
        raise UsageError(f"{path} is a LIBSVM file.")
    return grid


def _image_column(grid: Grid, find: _ImageFinder) -> int | None:
    """Find the column that names the most images. Without suffixes, most cells must match."""
    scores = {}
    for column, name in enumerate(grid.names):
        cells = grid.head(column, _SAMPLE_ROWS)
        has_suffix = any(map(has_image_suffix, cells))
        n_found = sum(bool(find(grid.path, cell)) for cell in set(cells))
        if n_found > (0 if has_suffix else len(cells) / 2):
            scores[column] = has_suffix, n_found, bool(re.search("(?i)file|im(a?g|age)|id", name))
    return max(scores, key=scores.__getitem__, default=None)


def _asked_for(grid: Grid, layout: Layout) -> dict[str, int]:
    """Return the indices, by name, of the columns that the user named and this table has."""
    names = [layout.label, layout.groups, layout.fold_column, *layout.keep, *layout.ignore]
    return {name: i for name in names if name and (i := grid.look_up(name)) is not None}


def _other_columns(grid: Grid, layout: Layout, image_column: int) -> tuple[int | None, list[int]]:
    """Return the column that divides the images into parts, and the columns with no role."""
    asked = _asked_for(grid, layout)
    taken = {image_column, *(asked[name] for name in asked.keys() - {layout.groups, *layout.keep})}
    free = (i for i in range(len(grid.names)) if i not in taken)
    part_column = next((i for i in free if _holds_parts(grid, i)), None)
    used = {image_column, part_column, *asked.values(), *grid.no_features}
    return part_column, [i for i, name in enumerate(grid.names) if name and i not in used]


def _holds_parts(grid: Grid, column: int) -> bool:
    name = plain(grid.names[column])
    values = distinct(grid.columns[column])[0].to_pylist()
    n_parts = len({*map(part_named, values)} - {""}) if len(values) <= _MAX_PARTS else 0
    is_named = re.fullmatch(_SPLIT_NAMES, name) or (n_parts and re.fullmatch(_PART_NAMES, name))
    return bool(is_named) or n_parts > 1


def _entries(grid: Grid, column: int, layout: Layout, find: _ImageFinder) -> list[ListedImage]:
    """Return the image that each row names in `column`, with its label and its part."""
    files = []
    for row, cell in enumerate(grid.texts(column, required=True).tolist()):
        found = find(grid.path, cell)
        if len(found) != 1:
            problem = f"may be any of {listed(found, 3)}" if found else "is no image here"
            raise UsageError(f"{grid.locate(row)}: {cell!r} {problem}. Correct or remove the row.")
        files += found
    part_column, others = _other_columns(grid, layout, column)
    parts = [part_named(grid.path.stem)] * len(files)
    if part_column is not None:
        names = grid.texts(part_column).tolist()
        parts = list(map(part_named, names))
        if "" in parts and layout.is_training:
            raise UsageError(
                f"{grid.locate(parts.index(''), part_column)}: {names[parts.index('')]!r} names no "
                "part of the data. Write train, valid or test, or name the column after --label, "
                "--fold-column or --ignore."
            )
    cells = {name: grid.texts(index).tolist() for name, index in _asked_for(grid, layout).items()}
    is_unlabelled_test = layout.label and {*parts} == {"test"} and layout.is_training
    if layout.label in cells:
        labels = cells[layout.label]
    elif images.is_in_path(layout.label) or not others or is_unlabelled_test:
        labels = [""] * len(files)
    elif layout.label and layout.label not in layout.optional:
        raise UsageError(f"{grid.path} has no column {layout.label!r}, only {listed(grid.names)}.")
    else:
        labels = _infer_labels(grid, others, files, layout)
    return [
        ListedImage(file, grid.path, labels[i], parts[i], {name: cells[name][i] for name in cells})
        for i, file in enumerate(files)
    ]


def _infer_labels(grid: Grid, others: list[int], files: list[Path], layout: Layout) -> list[str]:
    """Find the labels where no column was named. After training, they must be known classes."""
    texts = {column: grid.texts(column).tolist() for column in others}
    one_hot = _one_hot(grid, others)
    named = [i for i in others if re.fullmatch(_LABEL_NAMES, plain(grid.names[i]))]
    if not layout.is_training:
        known = {*map(category_name, layout.classes)}
        for cells in [one_hot, *(texts[i] for i in named or others)]:
            if sum(category_name(cell) in known for cell in cells) > len(files) / 2:
                return cells
        return [""] * len(files)
    if one_hot and not named:
        return one_hot
    folders = [file.parent.name for file in files]
    is_flat = len({name for name in folders if not part_named(name)}) < 2
    chosen = named or (others if is_flat else [i for i in others if texts[i] == folders][:1])
    if len(chosen) != 1:
        raise UsageError(
            f"Name the classes' column with --label, or give --label folder. {grid.path} has "
            f"{listed(grid.names)}. One-hot columns need exactly one 1 in each row."
        )
    warn(f"Taking {grid.names[chosen[0]]!r} in {grid.path} for the classes.")
    return texts[chosen[0]]


def _one_hot(grid: Grid, others: list[int]) -> list[str]:
    """Return the name of each row's column with a 1, or nothing if the columns are not one-hot."""
    bits = {}
    for column in others:
        values, codes = np.unique(grid.texts(column), return_inverse=True)
        matches = [re.fullmatch(_BIT, plain(value)) for value in values]
        if all(matches):
            bits[grid.names[column]] = np.array([bool(m and m["one"]) for m in matches])[codes]
    if len(bits) < 2 or (np.sum(list(bits.values()), axis=0) != 1).any():
        return []
    return np.array(list(bits))[np.argmax(list(bits.values()), axis=0)].tolist()
