import subprocess
import sys
from pathlib import Path

from typer.testing import CliRunner

from parcornet.cli import app

CASES = Path(__file__).parents[1] / "io/cases"


def run_inspect(name, *options):
    return CliRunner().invoke(app, ["inspect", str(CASES / name), *options])


def test_inspect_prints_the_corner_and_the_overrides():
    output = run_inspect("tmt_statistics_as_samples.tsv").output
    assert all(text in output for text in ("36 samples by 60 variables", "--variables columns", "--restore NAMES"))
    assert ["T01", "23.022", "21.239"] in [line.split()[:3] for line in output.splitlines()]
    assert "37 samples" in run_inspect("tmt_statistics_as_samples.tsv", "--restore", "ReferenceIntensity").output


def test_inspect_lists_the_other_measures():
    assert "'Total Intensity'" in run_inspect("fragpipe_three_intensities.tsv").output
    assert "459273" in run_inspect("fragpipe_three_intensities.tsv", "--measure", "Unique Intensity").output


def test_inspect_refuses_like_fit():
    result = run_inspect("stacked_tables.csv")
    assert (result.exit_code, "--table 1" in result.output) == (2, True)


def test_inspect_loads_neither_the_compiler_nor_sklearn():
    code = (
        "import sys; from parcornet.cli import app; app(['inspect', sys.argv[1]], standalone_mode=False); "
        "sys.exit(bool({'numba', 'sklearn'} & set(sys.modules)))"
    )
    assert (
        subprocess.run([sys.executable, "-c", code, CASES / "tenx_matrix.mtx.gz"], capture_output=True).returncode == 0
    )
