"""Features, training and scoring in one process. The pipeline runs the same steps as stages."""

from collections.abc import Sequence

from acdl.experiment.results import Results
from acdl.experiment.runners.features import Problem
from acdl.experiment.runners.scheduling import Execution, Schedule, train_all
from acdl.experiment.runners.scoring import results_of


def run(problems: Sequence[Problem], execution: Execution) -> list[Results]:
    """The units of all data sets share one pool of workers."""
    schedules = [scheduled(problem, execution) for problem in problems]
    train_all(schedules, execution)
    return list(map(scored, problems, schedules))


def scheduled(problem: Problem, execution: Execution) -> Schedule:
    features = problem.features(execution.features, execution.verbose)
    return Schedule(problem.experiment, features, execution.fits)


def scored(problem: Problem, schedule: Schedule) -> Results:
    features, trained = schedule.features, schedule.trained()
    dataset, stores = problem.describe(features), dict.fromkeys(trained, schedule.fits.store)
    return results_of(problem.experiment, dataset, problem.records, features, trained, stores)
