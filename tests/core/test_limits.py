import gzip
import zipfile

import numpy as np
import pytest
import scipy.sparse

from parcornet import InputError, Space, TooLargeError, compare, read_edges, read_table
from parcornet.core import limits, matrices
from parcornet.io.readers import delimited, text


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/", {"memory.max": 700}),
        ("0::/jobs/7/step", {"jobs/memory.max": 900, "jobs/7/memory.max": 700, "jobs/7/step/memory.max": "max"}),
        ("5:cpu,cpuacct:/a\n4:memory:/jobs/7", {"memory/jobs/7/memory.limit_in_bytes": 700}),
        ("4:memory:/docker/not-mounted", {"memory/memory.limit_in_bytes": 700}),
    ],
)
def test_cgroup_memory_limit_is_read(tmp_path, monkeypatch, membership, files):
    for name, content in {"own": membership, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    monkeypatch.setattr(limits, "_CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(limits, "_CGROUP_MEMBERSHIP_FILE", tmp_path / "own")
    assert min(limits._read_cgroup_limits()) == 700
    assert limits.get_available_memory() == 0 or not hasattr(limits.psutil, "RLIMIT_AS")


@pytest.mark.parametrize("name", ["table.csv.gz", "table.zip", "table.xlsx"])
def test_excessive_compression_ratio_is_rejected(tmp_path, monkeypatch, name):
    monkeypatch.setattr(text, "_EXPANSION_CHECK_MIN_BYTES", 2**22)
    content = b"a,b\n" + b"1,2\n" * 2**23
    if name.endswith(".gz"):
        (tmp_path / name).write_bytes(gzip.compress(content))
    else:
        with zipfile.ZipFile(tmp_path / name, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("table.csv", content)
    with pytest.raises(TooLargeError, match="expands to over 250 times"):
        read_table(tmp_path / name)


def test_table_exceeding_memory_is_rejected(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "get_available_memory", lambda: 10_000)
    monkeypatch.setattr(delimited, "_BLOCK_CHARACTERS", 100)
    (tmp_path / "table.csv").write_text("a,b\n" + "1.5,2\n" * 1000)
    with pytest.raises(TooLargeError, match=r"does not fit in the .* memory"):
        read_table(tmp_path / "table.csv")


@pytest.mark.parametrize(
    ("reader", "cells", "message"),
    [
        (read_table, 2 * 10**7, "line is longer"),
        (read_edges, 2 * 10**7, "line is longer"),
        (read_table, 10**7, "is one line"),
    ],
)
def test_overlong_line_is_rejected(tmp_path, reader, cells, message):
    (tmp_path / "table.csv").write_text("1," * cells)
    with pytest.raises(InputError, match=message):
        reader(tmp_path / "table.csv")


@pytest.mark.parametrize("is_comparison", [False, True])
def test_sparse_table_is_refused_before_any_pass_over_its_columns(monkeypatch, is_comparison):
    monkeypatch.setattr(limits, "get_available_memory", lambda: 2**26)
    monkeypatch.setattr(matrices, "iter_column_blocks", lambda *_: pytest.fail("a pass was made"))
    values = scipy.sparse.random_array((2000, 2001), density=0.02, format="csr", rng=0)
    values.data[0] = 1 if is_comparison else np.nan
    with pytest.raises(TooLargeError, match="Comparing 2,000" if is_comparison else "Imputing the missing values"):
        compare(values, [0, 1] * 1000) if is_comparison else Space().fit(values)


def test_penalty_that_interpolates_noise_is_refused():
    with pytest.raises(TooLargeError, match="more than 200,000 edges"):
        Space(alpha=0.001, adjust="none").fit(np.random.default_rng(0).normal(size=(50, 5000)))


def test_covariate_with_too_many_levels_for_memory_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "get_available_memory", lambda: 2**27)
    values = np.random.default_rng(0).normal(size=(6000, 3))
    with pytest.raises(TooLargeError, match="1,000 categories in 6,000 samples"):
        Space().fit(values, covariates=np.array([f"site {k % 1000}" for k in range(6000)]))
