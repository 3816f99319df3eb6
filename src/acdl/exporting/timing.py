"""A rough time per row. benchmarks/export_chips.py sets it beside simulated chips."""

from typing import NamedTuple

from acdl.exporting.portable import Portable


class Chip(NamedTuple):
    """Each cost, in cycles or instructions, is a constant and a factor on the number of axes."""

    title: str
    hertz: float
    column: tuple[int, int]
    match: tuple[int, float]
    product: tuple[int, int]
    turn: tuple[int, int]
    pair: int  # of atoms in the code, for the factor and the solves


AVR = Chip("an AVR at 16 MHz", 16e6, (1900, 60), (600, 22), (300, 55), (0, 1500), 6500)
CORTEX_M4 = Chip("a Cortex-M4F at 100 MHz", 100e6, (45, 5), (20, 3.6), (15, 7), (0, 80), 120)


def seconds_per_row(model: Portable, chip: Chip) -> float:
    (n_atoms, n_axes), n_columns = model.arrays["atoms"].shape, len(model.arrays["axes"])
    n_used = min(model.most_used / 2, 1 + 2 * n_axes**0.5)  # in a usual code
    n_turns = 1 + n_used / 3
    counts = n_columns, n_turns * n_atoms, n_atoms + n_used**2, n_turns
    costs = chip.column, chip.match, chip.product, chip.turn
    total = sum(n * (fixed + each * n_axes) for n, (fixed, each) in zip(counts, costs, strict=True))
    return float(total + chip.pair * n_used**2) / chip.hertz
