"""parcornet replicate"""

import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

from parcornet.cli.annotation_options import AnnotationOptions
from parcornet.cli.arguments import (
    COMMON,
    RUNNING,
    OutputDirectory,
    create_option,
    drop_unset_options,
    with_option_groups,
)
from parcornet.cli.console import handle_errors, print_message, show_progress
from parcornet.cli.input_options import DataFile, InputOptions
from parcornet.cli.preprocessing_options import PreprocessingOptions
from parcornet.errors import InputError


@with_option_groups
def replicate(
    result: Annotated[Path, typer.Argument(metavar="RESULT", help="A directory from fit.", show_default=False)],
    data: DataFile,
    out: OutputDirectory,
    *,
    match: Annotated[
        str | None, create_option(COMMON, "Match variables by this annotation of either.", metavar="COLUMN")
    ] = None,
    annotations: Annotated[
        Path | None, create_option(COMMON, "A table of annotations of DATA's variables.", metavar="FILE")
    ] = None,
    input_options: InputOptions,
    preprocessing_options: PreprocessingOptions,
    jobs: Annotated[int | None, create_option(RUNNING, "Cores to use (all).", metavar="N")] = None,
    seed: Annotated[int | None, create_option(RUNNING, "Seed for the random sets (0).", metavar="S")] = None,
    no_report: Annotated[bool, create_option(RUNNING, "Skip report.html.", "--no-report")] = False,
) -> None:
    """Test whether the edges, modules and hubs of RESULT hold in the independent samples of DATA.

    Most tables need only: parcornet replicate RESULT DATA -o DIR

    DATA is preprocessed by itself. It may lack some variables, or name them by an annotation.
    """
    with handle_errors():
        from parcornet.estimators.replication import assess_replication, build_estimator
        from parcornet.io.writers import directories
        from parcornet.report.replication import summarize_replication
        from parcornet.results import replication
        from parcornet.results.loading import load
        from parcornet.results.network import Network

        if input_options.covariance is not None:
            raise InputError("A replication needs the samples themselves, so --covariance does not apply.")
        if preprocessing_options.top_variable is not None or preprocessing_options.survival:
            raise InputError("A replication tests the network's variables, so no screen applies.")
        if out.expanduser().resolve() == result.expanduser().resolve():
            raise InputError(f"-o {out} would replace the network that is being tested. Give another directory.")
        if not isinstance(network := load(result), Network):
            raise InputError(f"{result} holds a {type(network).__name__.lower()}, and not a network from fit.")
        overrides = drop_unset_options(transformation=preprocessing_options.transform, n_jobs=jobs, random_state=seed)
        model = build_estimator(network.run, **preprocessing_options.get_estimator_settings(), **overrides)
        model.check_settings()
        directories.check_destination(out, replication.FILES)
        table, covariates = input_options.read_input(
            data, preprocessing_options.design_columns, model._build_config().prefers_counts
        )
        with show_progress():
            assessment = assess_replication(
                network,
                AnnotationOptions(annotations=annotations).annotate_dataset(table),
                model,
                match_by=match,
                covariates=covariates,
                subjects=preprocessing_options.subjects,
                time=preprocessing_options.time,
            )
            assessment.run["command"] = shlex.join(["parcornet", *sys.argv[1:]])
            file_names = replication.save_replication(assessment, out, report=not no_report)
        print_message("\n".join(summarize_replication(assessment)))
        print_message(f"Wrote {', '.join(file_names[:-1])} and {file_names[-1]} in {out}")
