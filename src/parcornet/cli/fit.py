"""parcornet fit"""

import shlex
import sys
from contextlib import ExitStack
from typing import Annotated

from parcornet.cli.annotation_options import AnnotationOptions
from parcornet.cli.arguments import (
    ANNOTATION,
    COMMON,
    RUNNING,
    OutputDirectory,
    create_option,
    drop_unset_options,
    with_option_groups,
)
from parcornet.cli.console import handle_errors, print_message, show_progress
from parcornet.cli.drawing_options import DrawingOptions
from parcornet.cli.input_options import DataFile, InputOptions
from parcornet.cli.model_options import ModelOptions
from parcornet.cli.preprocessing_options import PreprocessingOptions
from parcornet.errors import InputError


@with_option_groups
def fit(
    data: DataFile,
    out: OutputDirectory,
    model_options: ModelOptions,
    input_options: InputOptions,
    preprocessing_options: PreprocessingOptions,
    annotation_options: AnnotationOptions,
    drawing_options: DrawingOptions,
    by: Annotated[str | None, create_option(COMMON, "One network for each value of this.", metavar="COLUMN")] = None,
    sample_scores: Annotated[
        bool, create_option(ANNOTATION, "Write each sample's scores on the modules.", "--sample-scores")
    ] = False,
    module_resolution: Annotated[
        float | None, create_option(ANNOTATION, "Larger gives smaller modules (1).", metavar="R")
    ] = None,
    min_module_size: Annotated[
        int | None, create_option(ANNOTATION, "The fewest variables in a module (3).", metavar="K")
    ] = None,
    no_report: Annotated[bool, create_option(RUNNING, "Skip report.html.", "--no-report")] = False,
) -> None:
    """Estimate the network of DATA, and write its edges, nodes and report.

    Most tables need only: parcornet fit DATA -o DIR
    """
    with handle_errors(), ExitStack() as stack:
        from parcornet.cli import jit_warmup
        from parcornet.cli.group_fits import INDEX_FILES, fit_groups
        from parcornet.io.writers import directories, saved
        from parcornet.preprocessing.pipeline import OwnedDataset
        from parcornet.report import findings
        from parcornet.report.summary import format_steps, summarize_network
        from parcornet.results.network import Network, save_network

        if input_options.covariance is not None and (
            preprocessing_options != PreprocessingOptions(adjust=preprocessing_options.adjust)
            or annotation_options.collapse
            or by
        ):
            raise InputError("--covariance takes the matrix as it is, with no transform, screen or sample labels.")
        model = model_options.build_estimator(
            **preprocessing_options.get_estimator_settings(),
            sample_scores=sample_scores,
            **drop_unset_options(module_resolution=module_resolution, min_module_size=min_module_size),
        )
        directories.check_destination(out, INDEX_FILES if by else saved.FILES)
        model_options.acquire_resources(model, stack)
        jit_warmup.schedule_warmup(stack)
        annotation_columns = [*preprocessing_options.design_columns, *filter(None, [by])]
        table, covariates = input_options.read_input(
            data, annotation_columns, preprocessing_options.should_read_counts(model)
        )
        owned_table = OwnedDataset(annotation_options.annotate_dataset(table))
        del table

        def fit_table(owned_data: OwnedDataset) -> Network:
            """Fit, and print the steps and the summary."""
            if input_options.covariance is None:
                with show_progress():
                    owned_data = OwnedDataset(
                        preprocessing_options.transform_and_screen(
                            annotation_options.collapse_probes(owned_data.take(), model), model
                        )
                    )
                    owned_data = OwnedDataset(
                        model.prepare(
                            owned_data,
                            covariates=covariates,
                            subjects=preprocessing_options.subjects,
                            time=preprocessing_options.time,
                        )
                    )
            drawing_options.check_style(owned_data.names)
            for line in format_steps(owned_data.steps):
                print_message(line)
            with show_progress():
                if input_options.covariance is None:
                    network = model.fit_prepared(owned_data.take()).network_
                else:
                    matrix = owned_data.take()
                    network = model.fit_covariance(matrix, input_options.covariance).network_
                    network = network.annotate(matrix.variables)
                network = drawing_options.apply_style(annotation_options.annotate_result(network))
                network.run["command"] = shlex.join(["parcornet", *sys.argv[1:]])
            summary = summarize_network(network, first_step=len(owned_data.steps))
            print_message("\n".join(summary + findings.summarize_findings(network)))
            return network

        if by:
            fit_groups(owned_table.take(), by, lambda group: fit_table(OwnedDataset(group)), out, report=not no_report)
            return
        network = fit_table(owned_table)
        with show_progress():
            file_names = save_network(network, out, report=not no_report)
        print_message(f"Wrote {', '.join(file_names[:-1])} and {file_names[-1]} in {out}")
