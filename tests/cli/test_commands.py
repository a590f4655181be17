import hashlib
import io
import json
import signal
import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import ConvergenceWarning
from typer.testing import CliRunner

import parcornet
from parcornet.cli import app
from parcornet.cli.console import handle_errors
from parcornet.errors import ResultWarning


@pytest.fixture
def run_command(tmp_path, monkeypatch, hub):
    monkeypatch.chdir(tmp_path)
    hub.save("sim")

    def invoke(command, **options):
        result = CliRunner().invoke(app, command.split(), **options)
        assert result.exception is None or isinstance(result.exception, SystemExit), result.exception
        return result

    return invoke


def test_simulate_fit_evaluate_report(run_command, tmp_path):
    assert run_command("simulate --network hub -p 200 -n 250 --seed 3 -o sim").exit_code == 0
    fitted = run_command("fit sim/data.csv -o out --no-report")
    assert all(
        part in fitted.output
        for part in ("250 samples by 200 variables", "'g1'", "Samples: 'sample1'", "alpha =", "stand out (*)", "in out")
    )
    record = json.loads((tmp_path / "out/run.json").read_text())
    assert record["data"]["sha256"] == hashlib.sha256((tmp_path / "sim/data.csv").read_bytes()).hexdigest()
    assert record["convergence"]["converged"]
    scores = dict(
        line.split() for line in run_command("evaluate out sim/true-edges.csv --hubs g1,g2").output.splitlines()
    )
    assert float(scores["precision"]) > 0.9
    assert float(scores["mean_hub_rank"]) < 7
    assert 0.7 < float(run_command("evaluate out sim/true-edges.csv --path sim/data.csv").output.split()[-1]) < 0.95
    assert run_command("report out").exit_code == 0
    assert (tmp_path / "out/report.html").exists()
    assert run_command("fit sim/data.csv -o out").exit_code == 0


@pytest.mark.parametrize(
    ("options", "model"),
    [
        (
            "--alpha 0.7 --weights equal --rounds 2 --ridge 0.1",
            parcornet.Space(0.7, weights="equal", rounds=2, ridge=0.1),
        ),
        ("--method neighborhood --rule or --edges 90", parcornet.Neighborhood(n_edges=90, rule="or")),
        ("--method glasso --criterion ebic --gamma 0.2", parcornet.GraphicalLasso(criterion="ebic", gamma=0.2)),
        ("--method Concord --fdr 0.1 --transform rank", parcornet.Concord(fdr=0.1, transformation="rank")),
        ("--penalty mcp --subsamples 3 --seed 5", parcornet.Space(penalty="mcp", n_subsamples=3, random_state=5)),
        (
            "--required pairs.txt --hubs g1,g2",
            parcornet.Space(prior=parcornet.Prior([("g5", "g150")], hubs=["g1", "g2"])),
        ),
        ("--weights weights.csv", parcornet.Space(weights=np.arange(1, 201))),
    ],
)
def test_command_matches_python_api(run_command, tmp_path, options, model):
    (tmp_path / "pairs.txt").write_text("g5\tg150\n")
    pd.Series(range(1, 201), [f"g{k}" for k in range(1, 201)], name="weight")[::-1].to_csv("weights.csv")
    assert run_command(f"fit sim/data.csv -o out {options}").exit_code == 0
    pd.testing.assert_frame_equal(
        parcornet.load("out").edges, model.fit(parcornet.read_table("sim/data.csv")).network_.edges
    )


def test_screens_covariates_and_covariance(run_command, hub):
    rng = np.random.default_rng(0)
    annotations = pd.DataFrame({"time": rng.exponential(size=120), "event": 1}, hub.data.index)
    annotations.to_csv("survival.csv")
    annotations[["time"]].to_csv("age.csv")
    hub.data.assign(site=np.resize(["a", "b"], 120)).to_csv("data.csv")
    result = run_command(
        "fit data.csv -o out --exclude g1 --top-variable 150 --survival survival.csv --cox-top 99 "
        "--covariates site --covariates age.csv"
    )
    assert all(part in result.output for part in ("150 of 199", "99 of 150", "time (numeric), site (2 categories)"))
    hub.data.cov().to_csv("cov.csv")
    assert "--covariance" in run_command("fit cov.csv -o out").output
    assert run_command("fit cov.csv -o out --covariance 120").exit_code == 0
    pd.testing.assert_frame_equal(
        parcornet.load("out").edges, parcornet.Space().fit(hub.data).network_.edges, atol=1e-6
    )


def test_sample_table_where_and_long_form(run_command, hub):
    X = hub.data.iloc[:, :30]
    annotations = pd.DataFrame({"arm": ["a", "a", "QC"] * 40, "age": np.linspace(20, 70, 120), "outcome": 1}, X.index)
    annotations.to_csv("samples.csv")
    X.stack().rename_axis(["sample", "assay"]).rename("npx").to_csv("long.csv")
    assert '--long "sample,assay,npx"' in run_command("fit long.csv -o out").stderr
    result = run_command(
        "fit long.csv -o out --long sample,assay,npx --samples samples.csv --where arm!=QC --covariates age"
    )
    assert "Kept 80 of 120 samples, where arm!=QC." in result.output
    expected = parcornet.Space().fit(X[annotations["arm"] == "a"], covariates=annotations["age"]).network_.edges
    assert len(expected) > 0
    pd.testing.assert_frame_equal(parcornet.load("out").edges, expected)


def test_input_file_in_the_output_directory_is_not_overwritten(run_command, hub, tmp_path):
    assert run_command("fit sim/data.csv -o out --no-report").exit_code == 0
    hub.data.to_csv("out/nodes.csv")
    assert run_command("fit out/nodes.csv -o out").exit_code == 2
    assert (tmp_path / "out/nodes.csv").read_text() == hub.data.to_csv()


def test_standard_input(run_command, hub):
    assert run_command("fit - -o out", input=hub.data.to_csv()).exit_code == 0
    assert len(parcornet.load("out").nodes) == 200


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit absent.csv -o out", "absent.csv: cannot be read: No such file"),
        ("fit sim -o out", "sim: cannot be read"),
        ("fit sim/data.csv -o sim/data.csv", "is a file"),
        ("fit sim/data.csv -o out --alpha 1 --edges 3", "only one"),
        ("fit sim/data.csv -o out --alpha -1", "alpha must be"),
        ("fit sim/data.csv -o out --method glasso --weights equal", "does not apply"),
        ("fit sim/data.csv -o out --weights degre", "degree, equal, variance"),
        ("fit sim/data.csv -o out --hubs G1", "Did you mean 'g1'"),
        ("evaluate sim sim/true-edges.csv", "no parcornet result"),
        ("simulate --network star -o out", "'hub', 'power-law'"),
    ],
)
def test_invalid_input_gives_one_error_line(run_command, tmp_path, command, message):
    result = run_command(command)
    assert result.exit_code == 2
    assert message in result.stderr
    assert len(result.stderr.splitlines()) == 1
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("arguments", [["--help"], ["--version"], ["fit", "--help"]])
def test_help_does_not_import_numpy(arguments):
    process = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "parcornet", *arguments], capture_output=True, text=True, check=True
    )
    assert "parcornet" in process.stdout
    assert "numpy" not in process.stderr


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX signals")
def test_sigint_exits_with_130_and_no_output(tmp_path, request):
    np.save(tmp_path / "large.npy", np.random.default_rng(0).normal(size=(30, 200_000)).astype(np.float32))
    command = [sys.executable, "-m", "parcornet", "fit", tmp_path / "large.npy", "-o", tmp_path / "out"]
    # A shell's background job ignores the signal, and a child inherits that unless there is a handler.
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, previous_handler))
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline().startswith("Read 30 samples")
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(1.5)
        process.send_signal(signal.SIGINT)
        errors = process.communicate(timeout=60)[1]
    assert (process.returncode, errors.splitlines()[-1]) == (130, "Interrupted.")
    assert not (tmp_path / "out").exists()


def test_evaluate_path_uses_the_recorded_read_options(run_command):
    run_command("simulate -o small -p 100 -n 120")
    X = pd.read_csv("small/data.csv", index_col=0).assign(site=["a", "a", "b"] * 40)
    X[X["site"] == "a"].drop(columns="site").to_csv("plain.csv")
    X.reset_index().melt(["sample", "site"], var_name="gene").to_csv("long.csv", index=False)
    X.pop("site").to_csv("sites.csv")
    scores = []
    for data, options, evaluate_options in [
        ("plain.csv", "", ""),
        ("long.csv", "--long sample,gene,value --where site=a", ""),
        ("small/data.csv", "--samples sites.csv --where site!=b", "--samples sites.csv"),
    ]:
        assert run_command(f"fit {data} -o out --no-report {options}").exit_code == 0
        scores.append(run_command(f"evaluate out small/true-edges.csv --path {data} {evaluate_options}").output)
    assert "Power at an FDR" in scores[0]
    assert scores == scores[:1] * 3


@pytest.mark.parametrize("command", ["fit", "compare"])
def test_help_starts_with_the_common_options(run_command, command):
    first, rest = run_command(f"{command} --help", env={"COLUMNS": "80"}).output.split("More:", 1)
    assert len(first.splitlines()) < 45
    assert all(flag in first for flag in ("--out", "--covariates", "--fdr"))
    assert all(flag in rest for flag in ("--alpha", "--sigma", "--scheduler", "--collapse"))


def test_evaluate_path_sorts_by_the_recorded_time_column(run_command):
    simulation = parcornet.simulate("ar2", 30, 200)
    simulation.save("series")
    table = simulation.data.ewm(alpha=0.3).mean().assign(day=range(200))
    table.sample(frac=1, random_state=0).to_csv("shuffled.csv")
    assert run_command("fit shuffled.csv -o out --no-report --time day").exit_code == 0
    output = run_command("evaluate out series/true-edges.csv --path shuffled.csv").output
    printed = pd.read_csv(io.StringIO(output.split("\n\n")[1]), sep=r"\s+")
    expected = parcornet.evaluate_path(parcornet.Space().path(table, time="day"), simulation)
    assert printed[["detected", "correct"]].to_dict("list") == expected[["detected", "correct"]].to_dict("list")


@pytest.mark.parametrize(("argument", "message"), [("subjects", "--subjects"), ("time", "a time that was not given")])
def test_evaluate_path_rejects_a_design_that_is_not_recorded(run_command, hub, argument, message):
    labels = {"subjects": np.arange(120) // 2, "time": np.arange(120)}[argument]
    network = parcornet.Space().fit(hub.data, **{argument: labels}).network_
    for step in network.run["steps"]:
        step["text"] = ""  # Only the details may be read.
    network.save("out", report=False)
    result = run_command("evaluate out sim/true-edges.csv --path sim/data.csv")
    assert result.exit_code == 2
    assert result.stderr.startswith(f"Error: --path cannot repeat {message}")


def test_unconverged_fit_and_modified_file_print_warnings(run_command, tmp_path):
    assert "Warning: The fit at alpha=0.5" in run_command("fit sim/data.csv -o out --alpha 0.5 --max-iter 1").stderr
    with (tmp_path / "out/edges.csv").open("a") as stream:
        stream.write("\n")
    assert "edges.csv has been changed" in run_command("evaluate out sim/true-edges.csv").stderr


def test_warnings_are_filtered_by_class(capsys):
    with handle_errors():
        warnings.warn("Any text.", ResultWarning, stacklevel=1)
        for category in (parcornet.DataWarning, ConvergenceWarning):
            warnings.warn("The fit at alpha=1 has not converged.", category, stacklevel=1)
    assert capsys.readouterr().err == "Warning: Any text.\n"
