"""The baselines on the AR features, with their defaults and tuned on the pipeline's grids."""

import time
import warnings

import numpy as np
from common import first_split, publish, tuned

import acdl

BASELINES = {
    "src": acdl.SRCClassifier,
    "ksvd": acdl.KSVDClassifier,
    "dksvd": acdl.DKSVDClassifier,
    "lcksvd2": acdl.LCKSVDClassifier,
    "sdl": acdl.SDLClassifier,
    "fddl": acdl.FDDLClassifier,
    "copar": acdl.COPARClassifier,
    "dlsi": acdl.DLSIClassifier,
    "lrsdl": acdl.LRSDLClassifier,
    "dpl": acdl.DPLClassifier,
}
PROBLEMS = {"ar_faces": 500, "ar_gender": 50}


def main() -> None:
    warnings.simplefilter("ignore", UserWarning)
    table = [["Data", "Method", "Atoms", "Defaults %", "CPU s to fit", "Tuned %", "Validation %"]]
    for dataset, size in PROBLEMS.items():
        train, test = first_split(dataset)
        for name, kind in BASELINES.items():
            model, accuracies, seconds = kind(), [], []
            sized = {"n_components": size} if hasattr(model, "n_components") else {}
            for seed in range(5):
                seeded = {"random_state": seed} if hasattr(model, "random_state") else {}
                start = time.process_time()
                model.set_params(**sized, **seeded).fit(train.rows, train.labels)
                seconds.append(time.process_time() - start)
                accuracies.append(100 * model.score(test.rows, test.labels))
            plain = f"{np.mean(accuracies):.1f} ± {np.std(accuracies, ddof=1):.1f}"
            chosen, validation = tuned(name, train, 0, **sized)
            best = 100 * chosen.score(test.rows, test.labels)
            row = [str(model.n_components_), plain, f"{min(seconds):.2f}", f"{best:.1f}"]
            table.append([dataset, name, *row, f"{100 * validation:.1f}"])
    method = (
        "Test accuracy with the defaults, over five seeds, and with the preprocessing and the "
        "settings that validated best, with one seed. The test rows of both sets are unlike the "
        "training rows, so what validates best can test worse than the defaults."
    )
    publish("baselines_ar", "The baselines on AR", "baselines_ar.py", method, table)


if __name__ == "__main__":
    main()
