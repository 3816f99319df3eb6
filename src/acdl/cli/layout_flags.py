"""The flags that say how a file is laid out, which every command that reads data shares."""

import argparse


def add_layout(parser: argparse.ArgumentParser, trains: bool = False) -> None:
    add = parser.add_argument_group("file layout").add_argument
    add("--ignore", action="append", default=[], metavar="COLUMN", help="leave out; may repeat")
    if trains:
        codes = "its numbers are codes of categories; may repeat"
        add("--categorical", action="append", default=[], metavar="COLUMN", help=codes)
        feature = "keep it, though it looks like a clock, an id or the label; may repeat"
        add("--include", action="append", default=[], metavar="COLUMN", help=feature)
        pattern = "the part of each id in --groups that names its group, such as '^[^_]+'"
        add("--group-pattern", metavar="REGEX", help=pattern)
    header = "whether the first row names the columns; without names, they are '#1', '#2', ..."
    add("--header", action=argparse.BooleanOptionalAction, help=header)
    add("--header-rows", type=int, metavar="N", help="how many rows the header has (default: 1)")
    add("--sheet", help="of a workbook, by name or number")
    add("--encoding", default="utf-8", help="of a text table, such as cp1252 (default: utf-8)")
    add("--zip-encoding", default="utf-8", metavar="ENCODING", help="of the names in a zip")
    add("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark, if in doubt")
    add("--variable", help="the matrix of features in an NPZ or MATLAB file, if in doubt")
    add("--samples", choices=["rows", "columns"], help="how samples lie in a matrix or a table")
