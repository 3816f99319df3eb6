"""Checks, files, messages and the parsing of cells, which all other parts use."""
