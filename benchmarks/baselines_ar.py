"""The baselines with their default settings on the AR features."""

import time
import warnings

import numpy as np
from common import first_split, machine, publish

import acdl

# Class, then its floors on the faces and on gender.
BASELINES = {
    "SRC": (acdl.SRCClassifier, 88, 90),
    "K-SVD": (acdl.KSVDClassifier, 84, 84),
    "D-KSVD": (acdl.DKSVDClassifier, 86, 84),
    "LC-KSVD2": (acdl.LCKSVDClassifier, 86, 87),
    "SDL": (acdl.SDLClassifier, 80, 85),
    "FDDL": (acdl.FDDLClassifier, 87, 92),
    "DL-COPAR": (acdl.COPARClassifier, 86, 92.5),
}
PROBLEMS = {"ar_faces": 500, "ar_gender": 50}


def main() -> None:
    warnings.simplefilter("ignore", UserWarning)
    table = [["Data", "Method", "Atoms", "Accuracy %", "Floor", "Outcome", "CPU s to fit"]]
    for number, (dataset, size) in enumerate(PROBLEMS.items()):
        train, test = first_split(dataset)
        for name, (kind, *floors) in BASELINES.items():
            model, accuracies, seconds = kind(), [], []
            for seed in range(5):
                given = {"n_components": size, "random_state": seed}
                model.set_params(**{k: v for k, v in given.items() if k in model.get_params()})
                start = time.process_time()
                model.fit(train.rows, train.labels)
                seconds.append(time.process_time() - start)
                accuracies.append(100 * model.score(test.rows, test.labels))
            mean, floor = np.mean(accuracies), floors[number]
            accuracy = f"{mean:.1f} ± {np.std(accuracies, ddof=1):.1f}"
            outcome = "met" if mean >= floor else "missed"
            row = [dataset, name, model.n_components_, accuracy, floor, outcome]
            table.append([*map(str, row), f"{min(seconds):.2f}"])
    method = (
        "Test accuracy over five seeds. The defaults were chosen by cross-validation on training "
        "data. A floor is about a point under the best that DICTOL, dictlearn or SPAMS reached on "
        f"these files, or an estimate where none of them was run. {machine()}"
    )
    publish("baselines_ar", "The baselines' defaults on AR", "baselines_ar.py", method, table)


if __name__ == "__main__":
    main()
