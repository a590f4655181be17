"""Property: a table in a random combination of layouts is read exactly, or refused with an option that reads it."""

import csv
import io

import numpy as np
import pandas as pd
import pytest

from parcornet import InputError

pytestmark = pytest.mark.filterwarnings("ignore::parcornet.DataWarning")


def generate_table(rng):
    """Return variables by samples, with the differences in level that real variables have."""
    sample_count, variable_count = rng.integers(6, 20), rng.integers(25, 60)
    template = rng.choice(["S{}", "run_{:02}", "D:/raw/x{}.d", "P{} visit", "GSM10{:02}"])
    values = np.exp(rng.normal(10, 1.5, (variable_count, 1)) + rng.normal(0, 0.3, (variable_count, sample_count)))
    names = ["".join(rng.choice(list("bcdfghklm"), 7)) for _ in range(variable_count)]
    table = pd.DataFrame(values.round(2), names, map(template.format, range(sample_count)))
    return table.mask(rng.uniform(size=table.shape) < rng.choice([0, 0.03]))


def add_annotations(table, rng):
    """Return the frame to write for variables in rows, and the ``measure`` that selects ``table`` in it."""
    row_count, measure = len(table), None
    if rng.uniform() < 0.5:
        measure, other = rng.permutation(["Intensity", "zork", "TPM"])[0], rng.choice(["Peptides", "quux"])
        add_affix = (
            (lambda frame, text: frame.add_prefix(f"{text} "))
            if rng.uniform() < 0.5
            else (lambda frame, text: frame.add_suffix(f".{text}"))
        )
        counts = pd.DataFrame(rng.integers(1, 30, table.shape), table.index, table.columns)
        table = pd.concat([add_affix(table, measure), add_affix(counts, other)][:: rng.choice([1, -1])], axis=1)
    annotations = {
        "blorp": rng.uniform(size=row_count).round(3),
        "N frobs": rng.integers(1, 40, row_count),
        "version": 3,
        "kind": rng.choice(["kinase, putative", "other"], row_count),
    }
    for name, column in annotations.items():
        if rng.uniform() < 0.4:
            table.insert(int(rng.choice([0, table.shape[1]])), name, column)
    return table, measure


def format_rows(frame, corner, missing_marker, rng):
    cells = frame.astype(object).where(frame.notna(), missing_marker)
    rows = [[corner, *frame.columns], *([name, *row] for name, row in zip(frame.index, cells.to_numpy(), strict=True))]
    if corner is None:
        rows[0] = rows[0][1:]
    trailing_cells = [""] * int(rng.uniform() < 0.2)
    return [[*row, *trailing_cells] for row in rows]


def generate_layout(seed):
    """Return the expected frame, the file's text, and the value for each option that a refusal may name."""
    rng = np.random.default_rng(seed)
    table, has_variable_rows = generate_table(rng), rng.uniform() < 0.7
    frame, measure = add_annotations(table.copy(), rng) if has_variable_rows else (table.T, None)
    corner = rng.choice(["", "id", None, "gene" if has_variable_rows else "sample"])
    rows = format_rows(frame, corner, rng.choice(["", "NA", "Filtered"]), rng)
    titles = [[], [["My study"], []], [["# comment"]]][rng.integers(3)]
    table_number = rng.choice([None, None, 1, 2])
    other_rows = [["Other table"], *format_rows(frame.iloc[:5], corner, "NA", rng), []]
    rows = titles + {None: rows, 1: [*rows, [], *other_rows], 2: other_rows + rows}[table_number]
    stream = io.StringIO()
    csv.writer(stream, delimiter=rng.choice(list(",\t;")), lineterminator=rng.choice(["\n", "\r\n"])).writerows(rows)
    options = {"variables": "rows" if has_variable_rows else "columns", "table": table_number, "measure": measure}
    return table.T, stream.getvalue(), options


@pytest.mark.parametrize("seed", [*range(25), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(25, 120))])
def test_generated_layout_is_read_exactly(read_text, seed):
    (expected, content, answers), options = generate_layout(seed), {}
    while True:
        try:
            frame = read_text(content, **options)
            break
        except InputError as error:
            advised = [name for name in answers if f"--{name} " in str(error) and name not in options]
            if not advised:
                assert "header is one cell shorter" in str(error)
                return
            options[advised[0]] = answers[advised[0]]
    pd.testing.assert_frame_equal(frame, expected, check_names=False)
