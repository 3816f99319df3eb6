"""The arguments of the commands that make or use a model, and of every command that reads data."""

import argparse
from collections.abc import Callable
from pathlib import Path

DATA = (
    "a CSV, Excel, Parquet, JSON Lines, ARFF, LIBSVM, NPZ or MATLAB file, or a folder or zip of "
    "images in class folders or with a table of labels"
)
_FEATURES = (
    "for images: colour_spm (default), spm, surf, lenet, backbone or pixels; for tables: auto, "
    "nystroem or none"
)
_PATH_PART = "for images also folder, folder:2 (the one above it) or name:REGEX"
LABEL = f"the column or variable of classes; {_PATH_PART}"
_METRICS = ["accuracy", "balanced_accuracy", "macro_f1"]
METHODS = (
    "acdl_plus, acdl, ksvd, dksvd, lcksvd1, lcksvd2, sdl, fddl, copar, dlsi, lrsdl, dpl, gmlvq, "
    "protonn, src, lcc, a control, or module.Class"
)


def add_model_commands(command: Callable[..., argparse.ArgumentParser]) -> None:
    fit = command(
        "fit",
        "train a model on your data",
        "acdl fit wines.csv --label cultivar --ignore id -o wines.acdl",
        "acdl fit photos.zip --groups folder --method fddl --set n_components=60 -o photos.acdl",
    )
    fit.add_argument("data", type=Path, metavar="DATA", help=DATA)
    fit.add_argument("--label", metavar="COLUMN", help=LABEL)
    add_training(fit, "MODEL", "the model file to write")
    fit.add_argument("--test", type=Path, metavar="DATA", help="labelled data to score it on")
    fit.add_argument("--method", default="acdl_plus", help=f"{METHODS} (default: acdl_plus)")
    _add_force(fit)
    add_layout(fit, trains=True)

    predict = command(
        "predict",
        "predict with a saved model",
        "acdl predict wines.acdl new.csv -o predictions.csv",
        "acdl predict wines.acdl new.csv --keep id --explain -o predictions.csv",
    )
    predict.add_argument("model", type=Path, metavar="MODEL")
    predict.add_argument("data", type=Path, metavar="DATA", help="data as for fit, or one image")
    predict.add_argument("-o", "--output", type=Path, required=True, metavar="OUT.csv")
    predict.add_argument("--label", metavar="COLUMN", help="true classes (default: as in training)")
    add = predict.add_argument
    add("--keep", action="append", default=[], metavar="COLUMN", help="copy it out; may repeat")
    add("--explain", action="store_true", help="add each row's atoms, and its distance from them")
    add("--verbatim", action="store_true", help="no apostrophe before labels such as -ve or =A1")
    _add_force(predict)
    add_layout(predict)

    inspect = command(
        "inspect",
        "describe a saved model",
        "acdl inspect wines.acdl",
        "acdl inspect wines.acdl --atoms",
        "acdl inspect digits.acdl --atoms --shape 8x8 -o atoms.png",
    )
    add = inspect.add_argument
    add("model", type=Path, metavar="MODEL")
    add("--atoms", action="store_true", help="show each atom as a typical row, or by pictures")
    add("-o", "--output", type=Path, metavar="FILE", help="write them as NAME.csv or NAME.png")
    add("--shape", metavar="HxW", help="draw rows of pixels at this height and width")
    add("--data", type=Path, help="for a model of images, the pictures to show them by")
    _add_force(inspect)

    export = command(
        "export",
        "write an ACDL+ or ACDL model as a C header, or as a module that needs only NumPy",
        "acdl export wines.acdl -o wines.h --check wines.csv",
        "acdl export wines.acdl -o wines.py",
        "acdl export wines.acdl --arduino -o ~/Arduino/libraries/wines",
    )
    add = export.add_argument
    add("model", type=Path, metavar="MODEL")
    add("-o", "--output", type=Path, required=True, metavar="FILE", help="NAME.h or NAME.py")
    add("--arduino", action="store_true", help="write -o as a library's folder, with a sketch")
    add("--check", type=Path, metavar="DATA", help="run the exported code on these rows")
    add("--label", metavar="COLUMN", help="their true classes (default: as in training)")
    _add_force(export)
    add_layout(export)


def add_training(parser: argparse.ArgumentParser, output: str, output_help: str) -> None:
    add = parser.add_argument
    add("-o", "--output", type=Path, required=True, metavar=output, help=output_help)
    add("--groups", metavar="COLUMN", help=f"equal values here are never split apart; {_PATH_PART}")
    add("--time", metavar="COLUMN", help="it puts the rows in order, and is no feature")
    add("--random-rows", action="store_true", help="hold out rows at random, whatever their order")
    add("--features", help=_FEATURES)
    add("--set", action="append", default=[], metavar="KEY=VALUE", help="a setting; may repeat")
    add("--metric", choices=_METRICS, help="to choose settings and rank by (default: accuracy)")
    add("--config-dir", type=Path, metavar="FOLDER", help="a folder of further configs")
    add("--seed", type=int, default=0)


def _add_force(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--force", action="store_true", help="let -o replace another kind of file")


def add_layout(parser: argparse.ArgumentParser, trains: bool = False) -> None:
    add = parser.add_argument_group("file layout").add_argument
    add("--ignore", action="append", default=[], metavar="COLUMN", help="leave out; may repeat")
    if trains:
        codes = "its numbers are codes of categories; may repeat"
        add("--categorical", action="append", default=[], metavar="COLUMN", help=codes)
        feature = "keep it, though it looks like a clock, an id or the label; may repeat"
        add("--include", action="append", default=[], metavar="COLUMN", help=feature)
    header = "whether the first row names the columns; without names, they are '#1', '#2', ..."
    add("--header", action=argparse.BooleanOptionalAction, help=header)
    add("--sheet", help="of a workbook, by name or number")
    add("--encoding", default="utf-8", help="of a text table, such as cp1252 (default: utf-8)")
    add("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark, if in doubt")
    add("--variable", help="the matrix of features in an NPZ or MATLAB file, if in doubt")
    add("--samples", choices=["rows", "columns"], help="how samples lie in a matrix or a table")
