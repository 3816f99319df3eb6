"""acdl regenerate"""

from argparse import Namespace

from acdl._utils.messages import note
from acdl.cli.options import comma_separated
from acdl.experiment.config.project import import_from_working_folder
from acdl.experiment.fitting.scheduling import for_command
from acdl.experiment.layout import Place
from acdl.experiment.workflows.published import regenerate, selected_experiments


def main(arguments: Namespace) -> None:
    import_from_working_folder()
    datasets, methods = comma_separated(arguments.datasets), comma_separated(arguments.methods)
    experiments = selected_experiments(arguments.study, datasets, methods)
    execution = for_command(scheduler=arguments.scheduler)
    for remark in regenerate(arguments.study, experiments, execution):
        note(remark)
    page = Place(arguments.study).summary / "README.md"
    print(f"Trained {execution.fits.n_new} new fits. The report is {page}.")
