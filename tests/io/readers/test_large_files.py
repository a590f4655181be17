"""Reading a file in blocks gives the same result as reading it at once."""

import warnings

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from parcornet import InputError, read_table
from parcornet.io.layout import sheet
from parcornet.io.readers import delimited, parquet


def read_or_get_error(path):
    try:
        with warnings.catch_warnings(action="ignore"):
            frame = read_table(path, variables="columns")
    except InputError as error:
        return str(error)
    return frame.to_csv(), frame.attrs


@pytest.mark.parametrize(("separator", "decimal"), [(",", "."), (";", ","), ("\t", "."), (" ", ".")])
@pytest.mark.slow
def test_corrupt_text_is_independent_of_block_size(tmp_path, monkeypatch, separator, decimal):
    rng, path = np.random.default_rng(1), tmp_path / "table.csv"
    frame = pd.DataFrame(rng.normal(size=(90, 4)).round(3), [f"é{k}" for k in range(90)], list("abcd"))
    frame.insert(2, "kind", np.resize(["x", f"y{separator}z"], 90))
    text = frame.mask(frame.isin(frame["a"][::9].tolist())).to_csv(sep=separator, decimal=decimal, na_rep="NA")
    for typo in ["", *'"\n #-e,.;\t<', "NA", '""'] * 2:
        offset = rng.integers(len(text) * 3 // 4, len(text))
        path.write_text(text[:offset] + typo + text[offset + rng.integers(2) :], "utf-8")
        monkeypatch.setattr(delimited, "_BLOCK_CHARACTERS", 2**22)
        expected = read_or_get_error(path)
        monkeypatch.setattr(delimited, "_BLOCK_CHARACTERS", 100)
        assert read_or_get_error(path) == expected


@pytest.mark.parametrize("writer", ["pandas", "numbered", "two levels", "named range", "no metadata"])
def test_parquet_matches_pandas(tmp_path, monkeypatch, writer):
    rng, path = np.random.default_rng(0), tmp_path / "table.parquet"
    frame = pd.DataFrame(rng.normal(size=(30, 40)), pd.Index(rng.permutation(30), name="mouse")).add_prefix("g")
    frame = frame.mask(frame > 2).assign(g3="a", g12=range(2**24, 2**24 + 30), g33=pd.Categorical(["x", "y"] * 15))
    frame = frame.astype({"g13": "float32", "g14": "Float64", "g35": "float32"})
    frame["g15"] = pd.array([None, *range(29)], "Int32")
    if writer == "numbered":
        frame.columns = range(40)
    elif writer == "two levels":
        frame.columns = pd.MultiIndex.from_product([["a", "b"], frame.columns[:20]])
    elif writer == "named range":
        frame.index = pd.RangeIndex(5, 35, name="mouse")
    table = pa.table(frame)
    pq.write_table(table.replace_schema_metadata() if writer == "no metadata" else table, path, row_group_size=7)
    monkeypatch.setattr(parquet, "_BATCH_CELLS", 60)
    actual = read_or_get_error(path)
    monkeypatch.setattr(parquet, "_read_sheet", lambda path: sheet.from_frame(pd.read_parquet(path)))
    assert actual == read_or_get_error(path)
    assert isinstance(actual, tuple)
