"""Binary and sparse formats, written by their own libraries or from their specifications."""

import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.io
from scipy.sparse import csc_matrix, csr_matrix, issparse

from parcornet import InputError, most_variable, read_table, transform
from parcornet.io.converters import as_dataset

pytestmark = pytest.mark.filterwarnings("ignore::parcornet.DataWarning")

COUNTS = pd.DataFrame(
    np.random.default_rng(0).poisson(3, (20, 5)).astype(float),
    [f"AAACCTGAGAAACC{k}-1" for k in range(20)],
    ["ACTB", "NA", "MYC", "TP53", "CD3"],
)
FEATURES = pd.DataFrame(
    {
        "id": [f"ENSG0{k}" for k in range(5)],
        "name": COUNTS.columns,
        "feature_type": ["Gene Expression"] * 4 + ["Antibody Capture"],
    }
)


def assert_dataset_equal(data, expected):
    assert (list(data.samples.index), list(data.names)) == (list(expected.index), list(expected.columns))
    np.testing.assert_array_equal(data.dense_copy(), expected)


@pytest.mark.parametrize("prefix", ["", "GSM1_"])
def test_10x_directory(tmp_path, load_file, prefix):
    with gzip.open(matrix := tmp_path / f"{prefix}matrix.mtx.gz", "wb") as stream:
        scipy.io.mmwrite(stream, csc_matrix(COUNTS.T.astype(int)))
    FEATURES.to_csv(tmp_path / f"{prefix}features.tsv.gz", sep="\t", header=False, index=False)
    COUNTS[[]].to_csv(tmp_path / f"{prefix}barcodes.tsv.gz", header=False)
    for path in (tmp_path, matrix):
        assert_dataset_equal(data := load_file(path), COUNTS.iloc[:, :4])
    assert issparse(data.values)
    assert data.variables.loc["MYC", "id"] == "ENSG02"
    assert_dataset_equal(load_file(tmp_path, layer="Antibody Capture"), COUNTS[["CD3"]])
    COUNTS[[]][1:].to_csv(tmp_path / f"{prefix}barcodes.tsv.gz", header=False)
    with pytest.raises(InputError, match=r"20 barcodes, but .* 19"):
        load_file(tmp_path)


@pytest.mark.parametrize("version", [2, 3])
def test_10x_h5(tmp_path, load_file, version):
    matrix = csc_matrix(COUNTS.T.astype(np.int32))
    parts = {f"features/{name}": column for name, column in FEATURES.items()}
    parts = parts if version == 3 else {"genes": FEATURES["id"], "gene_names": FEATURES["name"]}
    with pytest.importorskip("h5py").File(tmp_path / "cells.h5", "w") as file:
        group = file.create_group("matrix" if version == 3 else "GRCh38")
        for name, column in {**parts, "barcodes": COUNTS.index}.items():
            group[name] = np.array(list(column), "S")
        for name in ("data", "indices", "indptr", "shape"):
            group[name] = getattr(matrix, name)
    assert_dataset_equal(load_file(tmp_path / "cells.h5"), COUNTS.iloc[:, : 4 if version == 3 else 5])


@pytest.mark.parametrize("kind", ["json", "hdf5"])
def test_biom(tmp_path, load_file, kind):
    biom = pytest.importorskip("biom")
    taxa, sites = [{"taxonomy": ["k__B", f"p__{k}"]} for k in range(5)], [{"ph": str(k)} for k in range(20)]
    table = biom.Table(COUNTS.T.to_numpy(), list(COUNTS), list(COUNTS.index), taxa, sites)
    if kind == "json":
        (tmp_path / "otus.biom").write_text(table.to_json("test"))
    else:
        biom.save_table(table, str(tmp_path / "otus.biom"))
    assert_dataset_equal(data := load_file(tmp_path / "otus.biom"), COUNTS)
    assert (data.variables.loc["MYC", "taxonomy"], data.samples["ph"].sum()) == ("k__B; p__2", 190)


def test_spss_and_stata_with_their_missing_codes(tmp_path, load_file):
    pyreadstat = pytest.importorskip("pyreadstat")
    answers = pd.DataFrame({"id": [7.0, 3, 9, 4], "q1": [1.0, 99, 3, 2], "q2": [2.0, 1, -1, 5], "town": list("abab")})
    labels = ["", "How often?", "How much?", ""]
    missing = {"q1": [99], "q2": [{"lo": -9, "hi": -1}]}
    pyreadstat.write_sav(answers, tmp_path / "a.sav", column_labels=labels, missing_ranges=missing)
    coded = answers.assign(q1=[1, "a", 3, 2], q2=[2, 1, np.nan, 5])
    pyreadstat.write_dta(coded, tmp_path / "a.dta", column_labels=labels, missing_user_values={"q1": ["a"]})
    for name in ("a.sav", "a.dta"):
        assert_dataset_equal(
            data := load_file(tmp_path / name), answers[["q1", "q2"]].replace([99, -1], np.nan).set_axis(list("7394"))
        )
        assert (data.variables.loc["q1", "label"], data.samples.loc["3", "town"]) == ("How often?", "b")


def test_r_files(tmp_path, load_file):
    rdata = pytest.importorskip("rdata")
    frame = COUNTS.assign(batch=pd.Categorical(["1", "2"] * 10))
    rdata.write_rds(tmp_path / "frame.rds", frame)
    assert_dataset_equal(data := load_file(tmp_path / "frame.rds"), COUNTS)
    assert list(data.samples) == ["batch"]
    rdata.write_rds(tmp_path / "ids.rds", COUNTS.set_axis(np.arange(120, 100, -1, dtype=np.int32)))
    assert read_table(tmp_path / "ids.rds").index[0] == "120"
    rdata.write_rds(tmp_path / "ids.rds", COUNTS.set_axis(pd.RangeIndex(1, 21)))
    assert read_table(tmp_path / "ids.rds").index[0] == 0
    rdata.write_rda(tmp_path / "all.RData", {"note": "x", "frame": frame, "matrix": COUNTS.to_numpy()})
    np.testing.assert_array_equal(read_table(tmp_path / "all.RData", sheet="matrix"), COUNTS)
    with pytest.raises(InputError, match=r"Several objects hold a table: 'frame', 'matrix'.*--sheet"):
        read_table(tmp_path / "all.RData")


@pytest.mark.parametrize("sparse", [False, True])
def test_r_matrix_with_names(write_file, load_file, sparse):
    """In R's ASCII serialisation: a matrix with the attributes dim and dimnames, or the S4 class dgCMatrix."""
    pytest.importorskip("rdata")

    def encode_string(text):
        return f"262153 {len(text)} {text}"

    def encode_vector(kind, items):
        return f"{kind} {len(items)} " + " ".join(map(encode_string if kind == 16 else str, items))

    def encode_attributes(**named):
        return "".join(f" 1026 1 {encode_string(name)} {value}" for name, value in named.items()) + " 254 "

    size, names = (
        encode_vector(13, [5, 20]),
        encode_vector(19, [encode_vector(16, COUNTS.columns), encode_vector(16, COUNTS.index)]),
    )
    content = encode_vector(526, COUNTS.to_numpy().ravel()) + encode_attributes(dim=size, dimnames=names)
    if sparse:
        matrix = csc_matrix(COUNTS.T)
        slots = {
            "i": encode_vector(13, matrix.indices),
            "p": encode_vector(13, matrix.indptr),
            "x": encode_vector(14, matrix.data),
        }
        content = "66329" + encode_attributes(
            **slots, Dim=size, Dimnames=names, **{"class": encode_vector(16, ["dgCMatrix"])}
        )
    assert_dataset_equal(load_file(write_file(f"A 2 262658 131840 {content}".replace(" ", "\n"), "matrix.rds")), COUNTS)


@pytest.mark.parametrize("suffix", ["h5", "h5ad", "biom", "sav", "dta", "rds", "RData", "mtx", "parquet", "xlsx"])
def test_corrupt_file_error_names_the_file(read_text, suffix):
    with pytest.raises(InputError, match=rf"damaged\.{suffix}: "):
        read_text(bytes(range(256)), f"damaged.{suffix}")


def test_a_named_range_index_in_parquet(tmp_path):
    COUNTS.set_axis(pd.RangeIndex(101, 121, name="mouse")).to_parquet(tmp_path / "a.parquet")
    assert list(read_table(tmp_path / "a.parquet").index) == [str(k) for k in range(101, 121)]


@pytest.mark.parametrize("storage", [np.asarray, csr_matrix])
@pytest.mark.parametrize("form", ["backed", "raw", "backed raw", "backed view"])
def test_anndata_backed_or_raw(tmp_path, storage, form):
    anndata = pytest.importorskip("anndata")
    adata = anndata.AnnData(
        storage(COUNTS.to_numpy()), COUNTS[[]].assign(batch=["a", "b"] * 10), FEATURES.set_index("name").astype(object)
    )
    adata.raw = adata.copy()
    adata.write_h5ad(tmp_path / "cells.h5ad")
    adata = anndata.read_h5ad(tmp_path / "cells.h5ad", backed="r" if "backed" in form else None)
    source = adata.raw if "raw" in form else adata[:20] if "view" in form else adata
    assert_dataset_equal(data := as_dataset(source, "batch"), COUNTS)
    assert data.covariates["batch"].tolist() == ["a", "b"] * 10
    assert data.variables.loc["MYC", "id"] == "ENSG02"
    screened = most_variable(transform(source, "log", keep="batch"), 3, keep="batch")
    assert set(screened) == {*np.log1p(COUNTS).var().nlargest(3).index, "batch"}


def test_masked_cells_are_missing():
    masked = np.ma.masked_equal(COUNTS.to_numpy(int), 5)
    np.testing.assert_array_equal(as_dataset(masked).values, COUNTS.replace(5, np.nan))


def test_file_without_a_table_raises(tmp_path):
    pytest.importorskip("rdata").write_rda(tmp_path / "a.RData", {"note": "x"})
    with pytest.raises(InputError, match="no matrix or data frame among its objects: 'note'"):
        read_table(tmp_path / "a.RData")
    with pytest.importorskip("h5py").File(tmp_path / "a.h5", "w") as file:
        file["X"] = np.eye(3)
    with pytest.raises(InputError, match="not a 10x feature-barcode matrix"):
        read_table(tmp_path / "a.h5")


@pytest.mark.parametrize(
    ("matrix", "features", "barcodes"),
    [
        ("GSE1_counts.mtx", "GSE1_genes.txt", "GSE1_cells.txt"),
        ("GSM1.liver.matrix.mtx", "GSM1.liver.features.tsv.gz", "GSM1.liver.barcodes.tsv.gz"),
        ("matrix_GSM1.mtx", "genes_GSM1.csv", "barcodes_GSM1.csv"),
    ],
)
def test_matrix_market_name_files(tmp_path, load_file, matrix, features, barcodes):
    scipy.io.mmwrite(tmp_path / matrix, csc_matrix(COUNTS.T))
    has_header = features.endswith(".csv")
    for name, index in ((features, COUNTS.columns), (barcodes, COUNTS.index)):
        pd.Series(index, name="x").to_csv(tmp_path / name, header=has_header, index=has_header)
        (tmp_path / name.replace("1", "0")).write_text("of another sample\n")
    assert_dataset_equal(load_file(tmp_path / matrix), COUNTS)


def test_gzipped_binary_formats(tmp_path, load_file):
    matrix = csc_matrix(COUNTS.T.astype(np.int32))
    with pytest.importorskip("h5py").File(tmp_path / "cells.h5", "w") as file:
        for name, column in {"genes": FEATURES["id"], "gene_names": COUNTS.columns, "barcodes": COUNTS.index}.items():
            file[f"mm10/{name}"] = np.array(list(column), "S")
        for name in ("data", "indices", "indptr", "shape"):
            file[f"mm10/{name}"] = getattr(matrix, name)
    COUNTS.to_parquet(tmp_path / "cells.parquet")
    for name in ("cells.h5", "cells.parquet"):
        (tmp_path / f"{name}.gz").write_bytes(gzip.compress((tmp_path / name).read_bytes()))
        assert_dataset_equal(load_file(tmp_path / f"{name}.gz"), COUNTS)


R_CLASSES = Path(__file__).parents[1] / "cases/classes.RData"  # Saved by R 4.2 with the Matrix package.
R_MATRIX = np.array([[0, 2, 0], [1, 0, 3], [4, 0, 0], [0, 5, 6]])


@pytest.mark.parametrize("name", ["dgC", "dgT", "dgR", "dge", "lgC", "ngC", "dsC", "table", "mts", "zoo", "xts"])
def test_r_matrix_classes(load_file, name):
    pytest.importorskip("rdata")
    data = load_file(R_CLASSES, sheet=name)
    expected = {"lgC": R_MATRIX > 0, "ngC": R_MATRIX > 0, "dsC": R_MATRIX @ R_MATRIX.T}.get(name, R_MATRIX)
    np.testing.assert_array_equal(data.dense_copy(), expected)
    assert data.names[0] == ("cell1" if name == "dsC" else "ACTB")
    assert data.samples.index[1] == {"mts": 1, "zoo": "2020-01-02", "xts": "2020-01-02"}.get(name, "cell2")


def test_r_column_classes(load_file):
    pytest.importorskip("rdata")
    data = load_file(R_CLASSES, sheet="frame")
    assert (list(data.names), data.samples["moment"].iloc[0]) == (["a", "b", "c"], "2020-06-01 12:00:00")
    np.testing.assert_array_equal(data.values[:, 2], [1, np.nan, 3, 2])
    np.testing.assert_array_equal(load_file(R_CLASSES, sheet="items").values[:, -2:].T, [[3, 3, 1, 2], [2, 1, 1, 3]])
