"""The command line's arguments and help."""

import argparse
from pathlib import Path
from typing import Any

from acdl import __version__

_DATA = (
    "a CSV, Excel, Parquet, ARFF, LIBSVM, NPZ or MATLAB file, or a folder with a subfolder of "
    "images per class"
)
_FEATURES = (
    "for images: spm (default), surf, lenet, backbone or pixels; for tables: auto (default), "
    "standardised or none"
)
_LABEL = "the column or variable of classes"
_METRICS = ["accuracy", "balanced_accuracy", "macro_f1"]
_METHODS = (
    "acdl_plus, acdl, ksvd, dksvd, lcksvd1, lcksvd2, sdl, fddl, copar, dlsi, lrsdl, dpl, gmlvq, "
    "protonn, src, lcc, a control, or module.Class"
)


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="acdl", description="Learn a small dictionary that classifies well, and compare it."
    )
    parser.add_argument("--version", action="version", version=f"acdl {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, *examples: str) -> argparse.ArgumentParser:
        return commands.add_parser(
            name,
            help=summary,
            description=f"{summary[0].upper()}{summary[1:]}.",
            epilog="\n  ".join(["examples:", *examples]),
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )

    fit = command(
        "fit",
        "train a model on your data",
        "acdl fit wines.csv --label cultivar --ignore id -o wines.acdl",
        "acdl fit photos --features spm --method fddl --set n_components=60 -o photos.acdl",
    )
    fit.add_argument("data", type=Path, metavar="DATA", help=_DATA)
    fit.add_argument("--label", metavar="COLUMN", help=_LABEL)
    _add_training(fit, "MODEL", "the model file to write")
    fit.add_argument("--method", default="acdl_plus", help=f"{_METHODS} (default: acdl_plus)")
    _add_force(fit)
    _add_layout(fit, trains=True)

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
    _add_layout(predict)

    compare = command(
        "compare",
        "compare methods on your data, by accuracy against dictionary size",
        "acdl compare wines.csv --label cultivar --ignore id -o comparison",
        "acdl compare train.csv --label y --test test.csv --methods acdl_plus,sdl -o comparison",
        "acdl compare a.csv b.csv c.csv --label y --methods mine.Classifier,sdl,fddl -o comparison",
    )
    add = compare.add_argument
    add("data", type=Path, nargs="+", metavar="DATA", help=f"{_DATA}, or a data set's name")
    each: dict[str, Any] = {"action": "append", "default": []}
    add("--label", metavar="COLUMN", help=f"{_LABEL}; once, or once for each DATA", **each)
    _add_training(compare, "FOLDER", "where the report goes; run again to resume")
    add("--methods", metavar="A,B", help=f"{_METHODS} (default: those of the paper)")
    add("--highlight", metavar="A,B", help="whose curves stand out (default: yours, or ACDL's)")
    add("--test", metavar="DATA", help="a separate test set; once for each DATA", **each)
    add("--sizes", metavar="N,N", help="atoms (default: 1, 2, 4 and 8 per class)")
    add("--repeats", type=int, metavar="N", help="splits (default: 3)")
    _add_layout(compare, trains=True)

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
    add("--data", type=Path, help="the pictures to show them by (default: as in training)")
    _add_force(inspect)

    export = command(
        "export",
        "write an ACDL+ or ACDL model as a C header, or as a module that needs only NumPy",
        "acdl export wines.acdl -o wines.h --check wines.csv",
        "acdl export wines.acdl -o wines.py",
    )
    add = export.add_argument
    add("model", type=Path, metavar="MODEL")
    add("-o", "--output", type=Path, required=True, metavar="FILE", help="NAME.h or NAME.py")
    add("--check", type=Path, metavar="DATA", help="run the exported code on these rows")
    add("--label", metavar="COLUMN", help="their true classes (default: as in training)")
    _add_force(export)
    _add_layout(export)

    run = command(
        "run",
        "run one configured experiment or a Hydra sweep, and log it to MLflow",
        "acdl run dataset=digits method=acdl",
        "acdl run -m method=acdl method.gamma=5,10,20 method.epsilon=0.4,0.6",
        "acdl run --config-dir conf dataset=mine    # with your own conf/dataset/mine.yaml",
        "acdl run dataset=digits --cfg job          # print the settings",
    )
    run.usage = "acdl run [-m] [--config-dir FOLDER] [GROUP=NAME | KEY=VALUE[,VALUE]] ..."
    run.add_argument("-m", "--multirun", action="store_true", help="sweep over listed values")
    run.add_argument("--config-dir", metavar="FOLDER", help="a folder of further configs")

    ui = command("ui", "start the MLflow UI on this machine", "acdl ui --port 5001")
    ui.add_argument("--port", type=int, default=5000)
    return parser


def _add_training(parser: argparse.ArgumentParser, output: str, output_help: str) -> None:
    add = parser.add_argument
    add("-o", "--output", type=Path, required=True, metavar=output, help=output_help)
    add("--groups", metavar="COLUMN", help="rows with equal values here are never split apart")
    add("--features", help=_FEATURES)
    add("--set", action="append", default=[], metavar="KEY=VALUE", help="a setting; may repeat")
    add("--metric", choices=_METRICS, help="to choose settings and rank by (default: accuracy)")
    add("--config-dir", type=Path, metavar="FOLDER", help="a folder of further configs")
    add("--seed", type=int, default=0)


def _add_force(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--force", action="store_true", help="let -o replace another kind of file")


def _add_layout(parser: argparse.ArgumentParser, trains: bool = False) -> None:
    add = parser.add_argument_group("file layout").add_argument
    add("--ignore", action="append", default=[], metavar="COLUMN", help="leave out; may repeat")
    if trains:
        codes = "its numbers are codes of categories; may repeat"
        add("--categorical", action="append", default=[], metavar="COLUMN", help=codes)
    header = "whether the first row names the columns; without names, they are '#1', '#2', ..."
    add("--header", action=argparse.BooleanOptionalAction, help=header)
    add("--sheet", help="of a workbook, by name or number")
    add("--encoding", default="utf-8", help="of a text table, such as cp1252 (default: utf-8)")
    add("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark, if in doubt")
    add("--variable", help="the matrix of features in an NPZ or MATLAB file, if in doubt")
    add("--samples", choices=["rows", "columns"], help="how that matrix lies, if in doubt")
