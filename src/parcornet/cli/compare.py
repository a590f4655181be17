"""parcornet compare"""

import shlex
import sys
from contextlib import ExitStack
from dataclasses import replace
from typing import Annotated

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
from parcornet.cli.model_options import ModelOptions
from parcornet.cli.preprocessing_options import PreprocessingOptions
from parcornet.errors import InputError


@with_option_groups
def compare(
    data: DataFile,
    out: OutputDirectory,
    groups: Annotated[
        str, create_option(COMMON, "The column of DATA or of --samples that names them.", metavar="COLUMN")
    ],
    reference: Annotated[
        str | None, create_option(COMMON, "Edges are gained or lost from this.", metavar="GROUP")
    ] = None,
    *,
    model_options: ModelOptions,
    input_options: InputOptions,
    preprocessing_options: PreprocessingOptions,
    annotation_options: AnnotationOptions,
    no_report: Annotated[bool, create_option(RUNNING, "Skip report.html.", "--no-report")] = False,
) -> None:
    """Find the direct links that differ between groups of samples, at the false discovery rate --fdr (0.05).

    Most tables need only: parcornet compare DATA --groups COLUMN -o DIR

    The options for size, priors and the estimator describe the fit to the pooled samples.
    """
    with handle_errors(), ExitStack() as stack:
        from parcornet.cli import jit_warmup
        from parcornet.differential import compare as comparing
        from parcornet.io.writers import directories, saved_comparison
        from parcornet.report.comparison_summary import summarize_comparison
        from parcornet.results.comparison import save_comparison

        if input_options.covariance is not None:
            raise InputError("A comparison needs the samples themselves, so --covariance does not apply.")
        # Downsampling needs untransformed counts, so the transform is deferred unless a screen depends on it.
        has_screen = preprocessing_options.top_variable is not None or preprocessing_options.survival
        deferred_transform = None if has_screen else preprocessing_options.transform
        model = replace(model_options, fdr=None).build_estimator(
            **preprocessing_options.get_estimator_settings(), **drop_unset_options(transformation=deferred_transform)
        )
        comparing.check_settings(model, **drop_unset_options(fdr=model_options.fdr))
        directories.check_destination(out, saved_comparison.FILES)
        model_options.acquire_resources(model, stack)
        jit_warmup.schedule_warmup(stack)
        table, covariates = input_options.read_input(
            data, [groups, *preprocessing_options.design_columns], preprocessing_options.should_read_counts(model)
        )
        table = annotation_options.annotate_dataset(table)
        with show_progress():
            table = annotation_options.collapse_probes(table, model)
            result = comparing.compare(
                table if deferred_transform else preprocessing_options.transform_and_screen(table, model),
                groups,
                model,
                covariates=covariates,
                subjects=preprocessing_options.subjects,
                time=preprocessing_options.time,
                reference=reference,
                **drop_unset_options(fdr=model_options.fdr),
            )
            result = annotation_options.annotate_result(result)
            result.run["command"] = shlex.join(["parcornet", *sys.argv[1:]])
            file_names = save_comparison(result, out, report=not no_report)
        print_message("\n".join(summarize_comparison(result)))
        print_message(f"Wrote {', '.join(file_names[:-1])} and {file_names[-1]} in {out}")
