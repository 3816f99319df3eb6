"""What DVC runs: python -m acdl.experiment.runners.stages SUITE STAGE [DATASET].

Each stage imports only what it uses, since a pipeline starts many of them.
"""

import atexit
import gc
import sys
from pathlib import Path

from acdl._messages import plain_messages
from acdl.experiment.records import Outcome, read_record
from acdl.experiment.runners.plan import Plan, plan_file
from acdl.experiment.store.folders import Folders, study_folder

_REPORTS = Path("reports")


def features(suite: str, plan: Plan) -> None:
    from acdl.experiment.protocol.extraction import load_data
    from acdl.experiment.store.features import write_features

    for one in plan.experiments:
        write_features(load_data(one), one, Folders.in_pipeline(suite, one.name).features)


def train(suite: str, plan: Plan) -> None:
    from acdl._numerics.threads import n_workers
    from acdl.experiment.protocol.training import Effort
    from acdl.experiment.store.models import train_stage

    effort = Effort(n_workers(), verbose=True)
    for one in plan.experiments:
        train_stage(one, Folders.in_pipeline(suite, one.name), effort, plan.hashes)


def evaluate(suite: str, plan: Plan) -> None:
    from acdl.experiment.store.results import write_results

    for one in plan.experiments:
        write_results(one, Folders.in_pipeline(suite, one.name))


def study(suite: str, plan: Plan) -> None:
    """The three stages above, for many small data sets."""
    from acdl._numerics.threads import n_workers
    from acdl.experiment.protocol.extraction import load_data
    from acdl.experiment.protocol.training import Effort
    from acdl.experiment.runners.study import own_features
    from acdl.experiment.store.models import train_models
    from acdl.experiment.store.results import write_results

    for number, one in enumerate(plan.experiments, 1):
        print(f"[{number}/{len(plan.experiments)}] {one.name}", flush=True)
        work, results = study_folder(suite, one.name), Folders.in_pipeline(suite, one.name).results
        folders = Folders(own_features(load_data(one), one, work), work / "models", results)
        train_models(one, folders, Effort(n_workers(), verbose=True))
        write_results(one, folders)


def report(suite: str, plan: Plan) -> None:
    from acdl.experiment.reporting.report import write_report

    for outcome in _outcomes(suite, plan):
        folder = _REPORTS / outcome.experiment.name
        write_report(outcome, folder, folder / "pictures")


def summary(suite: str, plan: Plan) -> None:
    from acdl.experiment.reporting.across import write_across
    from acdl.experiment.reporting.standings import Standings

    reported = (one.name for one in plan.experiments if (_REPORTS / one.name).is_dir())
    links = {name: f"../../{name}/README.md" for name in reported}
    standings = Standings(_outcomes(suite, plan))
    write_across(standings, _REPORTS / "summary" / suite, links, plan.preface)


def track(suite: str, plan: Plan) -> None:
    from acdl.experiment.tracking.runs import log_outcomes
    from acdl.experiment.tracking.store import tolerating_outage

    with tolerating_outage():
        n_runs = log_outcomes([(o, _REPORTS / o.experiment.name) for o in _outcomes(suite, plan)])
        print(f"Logged {n_runs} new runs to MLflow. `make ui` shows them.")


def toy(suite: str, plan: Plan) -> None:
    from acdl.experiment.runners.toy import draw_toy

    draw_toy(plan.experiments[0], _REPORTS / "toy")


def _outcomes(suite: str, plan: Plan) -> list[Outcome]:
    from acdl.experiment.store.results import read_outcome

    return [
        read_outcome(one, Folders.in_pipeline(suite, one.name).results) for one in plan.experiments
    ]


def main(suite: str, stage: str, dataset: str = "") -> None:
    if stage == "configure":
        from acdl.experiment.runners.configure import configure

        configure(suite)
    else:
        stages = (features, train, evaluate, study, report, summary, track, toy)
        {one.__name__: one for one in stages}[stage](
            suite, read_record(Plan, plan_file(suite, stage, dataset))
        )


if __name__ == "__main__":
    # Sweeping the imported libraries' objects, on import and at exit, is a third of a start.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    with plain_messages():
        main(*sys.argv[1:])
