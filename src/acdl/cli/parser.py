"""The command line's arguments and help."""

import argparse
from pathlib import Path
from typing import Any

from acdl import __version__
from acdl.cli.arguments import DATA, LABEL, METHODS, add_layout, add_model_commands, add_training

_STAGES = "configure features acdl baselines evaluate report summary track toy copy redraw"
_RESULTS = "a report's folder, or published results such as paper, digits or suite_report"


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

    add_model_commands(command)

    compare = command(
        "compare",
        "compare methods on your data, by accuracy against dictionary size",
        "acdl compare wines.csv --label cultivar --ignore id -o comparison",
        "acdl compare train.csv --label y --test test.csv --methods acdl_plus,sdl -o comparison",
        "acdl compare a.csv b.csv c.csv --label y --methods mine.Classifier,sdl,fddl -o comparison",
        "acdl compare --against suite_report --methods mine.Classifier -o mine",
    )
    add = compare.add_argument
    add("data", type=Path, nargs="*", metavar="DATA", help=f"{DATA}, or a data set's name")
    each: dict[str, Any] = {"action": "append", "default": []}
    add("--label", metavar="COLUMN", help=f"{LABEL}; once, or once for each DATA", **each)
    add_training(compare, "FOLDER", "where the report goes; run again to resume")
    add("--methods", metavar="A,B", help=f"{METHODS} (default: those of the paper)")
    add("--highlight", metavar="A,B", help="whose curves stand out (default: yours, or ACDL's)")
    add("--test", metavar="DATA", help="a separate test set; once for each DATA", **each)
    add("--sizes", metavar="N,N", help="atoms (default: 1, 2, 4 and 8 per class)")
    add("--repeats", type=int, metavar="N", help="random splits (default: 3)")
    add("--folds", type=int, metavar="N", help="stratified folds, in place of random splits")
    add("--fold-column", metavar="COLUMN", help="each of its values is tested in turn")
    add("--time-order", action="store_true", help="train on earlier rows, and test on later ones")
    add("--against", metavar="RESULTS", help=f"{_RESULTS}: train only the new methods")
    add("--scheduler", metavar="ADDRESS", help="train on Dask: at tcp://HOST:PORT, or on slurm")
    add("--prune", action="store_true", help="remove other methods' results and models from FOLDER")
    compare.set_defaults(seed=None)
    add_layout(compare, trains=True)

    report = command(
        "report",
        "draw the report of stored results, or merge several",
        "acdl report scene15 --methods acdl,fddl,sdl -o figure",
        "acdl report mine yours --highlight ours -o both",
        "acdl report scene15 --columns accuracy,gap,interval --label tab:scenes -o tables",
        "acdl report paper --table ablations --caption 'What each part adds.' -o tables",
    )
    add = report.add_argument
    add("results", nargs="+", metavar="RESULTS", help=_RESULTS)
    add("-o", "--output", type=Path, required=True, metavar="FOLDER", help="where the report goes")
    add("--methods", metavar="A,B", help="only these, and draw them all")
    add("--datasets", metavar="A,B", help="only these")
    add("--highlight", metavar="A,B", help="these stand out; the first is tested against all")
    add("--no-bands", action="store_true", help="draw curves without their standard deviations")
    add = report.add_argument_group("a table's Markdown and LaTeX").add_argument
    add(
        "--table", metavar="NAME", help="summary, table, ranks or ablations (default: the main one)"
    )
    add("--columns", metavar="A,B", help="such as atoms,accuracy,gap; across data sets, methods")
    add("--transpose", action="store_true", help="swap rows and columns")
    add("--caption", metavar="TEXT", help="plain text; with '', the LaTeX has no float around it")
    add("--label", metavar="KEY", help="for LaTeX's \\ref")

    init = command("init", "make a study of your own, with a pipeline", "acdl init my-study")
    init.add_argument("folder", type=Path, metavar="FOLDER", help="nothing in it is overwritten")
    init.add_argument("--upgrade", action="store_true", help="only renew a study's dvc.yaml")

    run = command(
        "run",
        "run one configured experiment or a Hydra sweep, and log it to MLflow",
        "acdl run dataset=digits method=acdl",
        "acdl run -m method=acdl method.gamma=5,10,20 method.epsilon=0.4,0.6",
        "acdl run -m hydra/sweeper=optuna method=sdl 'method.purity=interval(0,2)'",
        "acdl run dataset=digits --cfg job          # print the settings",
    )
    run.usage = "acdl run [-m] [--config-dir FOLDER] [GROUP=NAME | KEY=VALUE[,VALUE]] ..."
    run.add_argument("-m", "--multirun", action="store_true", help="sweep over listed values")
    run.add_argument("--config-dir", metavar="FOLDER", help="a folder of further configs")

    ui = command("ui", "start the MLflow UI here", "acdl ui --port 5001", "acdl ui paper")
    ui.add_argument("results", nargs="*", metavar="RESULTS", help=f"{_RESULTS}, to log first")
    ui.add_argument("--port", type=int, default=5000)

    stage = command("stage", "run one stage of a study, as DVC does", "acdl stage report paper bmw")
    stage.add_argument("stage", choices=_STAGES.split())
    stage.add_argument("study", nargs="?", default="pipeline", help="the name of its file in conf/")
    stage.add_argument("dataset", nargs="?", default="")
    stage.add_argument("--reports", type=Path, default=Path("reports"), metavar="FOLDER")
    stage.add_argument("--file", type=Path, default=Path("dvc.yaml"), help="the study's stages")
    stage.add_argument("--cache", action="store_true", help="let DVC keep a copied study's outputs")
    return parser
