"""Flash, stack and time per row of exported ACDL+ models, on a simulated Uno and Cortex-M4."""

import avr
import cortex_m
import numpy as np
from common import first_split, plus_within, publish

from acdl.exporting.c_source import c_values
from acdl.exporting.portable import portable
from acdl.exporting.timing import AVR, CORTEX_M4, seconds_per_row

ON_AVR = [("digits", 1024), ("digits", 2048), ("vehicle", 1024), ("spambase", 2048)]
ON_CORTEX_M = [("digits", 2048), ("mnist_pixels", 10_240)]
_AVR_ROWS, _CORTEX_M_ROWS = 100, 1000


def measured(name: str, budget: int, on_avr: bool) -> list[str]:
    train, test = first_split(name)
    model, rows = plus_within(budget, train), test.rows[: _AVR_ROWS if on_avr else _CORTEX_M_ROWS]
    form = portable(model)
    values = c_values(form)
    if on_avr:
        run = avr.run(model, rows)
        flash, costs = run.flash, 1e3 * run.cycles / avr.HERTZ
        foretold = 1e3 * seconds_per_row(form, AVR)
    else:
        run = cortex_m.run(model, rows)
        flash, costs = cortex_m.flash_and_static_ram(model)[0], run.instructions
        foretold = CORTEX_M4.hertz * seconds_per_row(form, CORTEX_M4)
    line = [
        f"{name}, {budget:,}",
        "{} × {}, {}".format(*model.atoms_.shape, values["bits"]["atoms"]),
        f"{100 * model.score(test.rows, test.labels):.2f}",
        f"{model.n_bytes_:,} and {flash - model.n_bytes_:,}",
        f"{run.stack:,} ({values['stack']:,})",
        f"{costs.mean():,.0f} ({foretold:,.0f})",
        f"{costs.max():,.0f}",
        f"{np.sum(run.labels == model.predict(rows)):,} of {len(rows):,}",
    ]
    print(*line, sep=" | ", flush=True)
    return line


def main() -> None:
    start = ["Data, max_bytes", "Atoms × axes, bits", "Test %", "Weights and code", "Stack"]
    tables = [
        [
            [*start, cost, "Slowest row", "Library's answer"],
            *(measured(name, budget, cases is ON_AVR) for name, budget in cases),
        ]
        for cases, cost in ((ON_AVR, "ms on an Uno"), (ON_CORTEX_M, "Instructions on a Cortex-M4F"))
    ]
    method = (
        "The Uno is simavr's ATmega328P at 16 MHz, and the Cortex-M4F is QEMU's board mps2-an386. "
        "Both are compiled with `-Os`, and run the first test rows. QEMU counts instructions, and "
        "a real chip needs more than one cycle for some. Sizes are in bytes, and the code includes "
        "what it needs of the C library. In brackets is what `acdl export` estimates."
    )
    publish("export_chips", "On simulated chips", "export_chips.py", method, *tables)


if __name__ == "__main__":
    main()
