import gzip
import re
import zipfile

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

from parcornet import DataWarning, InputError, Space, read_annotations, read_edges, read_table
from parcornet.io.readers import delimited

pytestmark = pytest.mark.filterwarnings("ignore::parcornet.DataWarning")

NAMES = ["NA", "007", "TNF-\u03b1", "MARCH1", "a, b"]
CLEAN = pd.DataFrame(np.random.default_rng(0).normal(size=(9, 5)).round(4), [f"r{k}" for k in range(9)], NAMES)


def format_csv(frame=CLEAN, label="sample", **settings):
    return frame.rename_axis(label).to_csv(**settings)


def assert_clean(frame, expected=CLEAN):
    assert list(frame.columns) == list(expected.columns)
    np.testing.assert_array_equal(frame.to_numpy(), expected.to_numpy())


VARIANTS = {
    "plain": format_csv(),
    "tab": format_csv(sep="\t"),
    "semicolon and decimal comma": format_csv(sep=";", decimal=","),
    "tab and decimal comma": format_csv(sep="\t", decimal=","),
    "quoted decimal comma": format_csv(decimal=","),
    "spaces": format_csv(sep=" "),
    "aligned": format_csv(sep=" ").replace(" ", "   ").replace("a,   b", "a, b"),
    "write.table": format_csv(sep=" ", index_label=False, quoting=2),
    "write.csv": format_csv(label="", quoting=2),
    "all quoted": format_csv(quoting=1),
    "negatives in brackets": re.sub(r"-(\d\.\d+)", r"(\1)", format_csv()),
    "no names": format_csv(index=False),
    "row numbers": CLEAN.reset_index(drop=True).to_csv(),
    "row numbers and names": CLEAN.reset_index(names="patient").to_csv(),
    "numeric id": format_csv(CLEAN.set_axis([5, 3, 9, 1, 8, 2, 7, 6, 4]), "ID"),
    "numeric id, odd heading": format_csv(CLEAN.set_axis(range(101, 110)), "lfd"),
    "id further in": CLEAN.assign(subject_id=range(9, 0, -1)).to_csv(index=False),
    "bom": format_csv().encode("utf-8-sig"),
    "utf-16": format_csv(sep="\t").encode("utf-16"),
    "crlf": format_csv(lineterminator="\r\n"),
    "cr": format_csv(lineterminator="\r"),
    "comments": "# made by, a, program, on, some, day\n" + format_csv() + "# end\n",
    "short comment with a number": format_csv().replace("\nr4", "\n#r3b,369\nr4"),
    "title": "My study, 2024\nExported 3 May\n\n" + format_csv(),
    "padded title": "My study,,,,,\n,,,,,\n" + format_csv(),
    "commented header": "#" + format_csv(sep="\t"),
    "empty rows": format_csv().replace("\nr4", "\n\n,,,,,\nr4") + "\n\n",
    "trailing separators": format_csv(lineterminator="\n").replace("\n", ",\n"),
    "units": format_csv().replace("\nr0", "\n,mg,mg,mg,mg,mg\nr0"),
    "totals": format_csv(pd.concat([CLEAN, CLEAN.sum().to_frame("Total").T])),
    "footnote": format_csv() + "Source: our lab\n",
    "annotation": format_csv(CLEAN.assign(group="case")[["NA", "group", *NAMES[1:]]]),
    "line break in a note": format_csv(CLEAN.assign(note="one\ntwo")),
    "genes in rows": format_csv(CLEAN.T, "Gene Symbol"),
    "genes with annotations": format_csv(
        CLEAN.T.assign(Chr="chr1", Length=1500)[["Chr", "Length", *CLEAN.index]], "Geneid"
    ),
    "genes with a class row": format_csv(CLEAN.T, "gene").replace("\nNA", "\nclass" + ",ALL" * 9 + "\nNA"),
    "accessions across": format_csv(CLEAN.set_axis([f"GSM{k}" for k in range(9)]).T, ""),
    "gzip under any name": gzip.compress(format_csv().encode()),
    "gct": "#1.2\n5\t9\n"
    + format_csv(CLEAN.T.assign(Description=range(5))[["Description", *CLEAN.index]], "Name", sep="\t"),
    "gct 1.3": "#1.3\n5\t9\t0\t1\n"
    + format_csv(CLEAN.T, "id", sep="\t").replace("\nNA", "\nage" + "\t50" * 9 + "\nNA"),
    "geo": '!Series_title\t"x"\n\n!series_matrix_table_begin\n'
    + format_csv(CLEAN.T, "ID_REF", sep="\t", quoting=2)
    + "!series_matrix_table_end\n",
}


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("wide", [0, 1000])
def test_variants_read_as_the_clean_table(read_text, variant, wide, monkeypatch):
    monkeypatch.setattr(delimited, "_MAX_NARROW_COLUMNS", wide)
    assert_clean(read_text(VARIANTS[variant]))


def test_windows_encoding(read_text):
    expected = CLEAN.set_axis(["µg", "Größe", "é", "x–y", "z"], axis=1)  # noqa: RUF001
    assert_clean(read_text(format_csv(expected).encode("cp1252")), expected)


def test_numbers_for_names_and_no_header(read_text):
    for names in (["7157", "672", "1956", "2064", "4609"], list("01234")):
        assert_clean(read_text(format_csv(CLEAN.set_axis(names, axis=1), index=False)), CLEAN.set_axis(names, axis=1))
    for index in (True, False):
        assert_clean(
            read_text(format_csv(header=False, index=index)), CLEAN.set_axis([f"x{k}" for k in range(5)], axis=1)
        )


def test_a_first_column_of_counts_is_a_variable(read_text):
    counts = pd.DataFrame(np.random.default_rng(0).integers(0, 5000, (12, 3)), columns=["BID", "ID1", "c"])
    assert_clean(read_text(counts.to_csv(index=False)), counts)


@pytest.mark.parametrize("spelling", ["", "NA", "NaN", "n/a", "#N/A", "NULL", ".", "-", "?", " NA "])
def test_spellings_of_missing(read_text, spelling):
    incomplete = CLEAN.mask(np.eye(9, 5, dtype=bool))
    assert_clean(read_text(format_csv(incomplete, na_rep=spelling)), incomplete)


@pytest.mark.parametrize("wide", [0, 1000])
def test_many_blocks(read_text, monkeypatch, wide):
    monkeypatch.setattr(delimited, "_MAX_NARROW_COLUMNS", wide)
    monkeypatch.setattr(delimited, "_BLOCK_CHARACTERS", 500)
    long = pd.concat([CLEAN] * 40, ignore_index=True).rename(index="r{}".format)
    assert_clean(read_text(format_csv(long).replace("\nr200", "\n\nr200")), long)
    with pytest.raises(InputError, match=r"Line 302 \(row 'r300'\), column 'NA': 'x.*' is not a number"):
        read_text(format_csv(long).replace("\nr300,", "\nr300,x"))
    with pytest.raises(InputError, match="Line 302 has 7 cells"):
        read_text(format_csv(long).replace("\nr300,", "\nr300,1,").replace(f"\nr301,{long.iloc[301, 0]},", "\nr301,"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("a,b,c\n", "no rows of numbers"),
        (format_csv().replace(str(CLEAN.iloc[0, 1]), "low"), r"Line 2 \(row 'r0'\), column '007': 'low'"),
        (format_csv(index=False).replace(str(CLEAN.iloc[3, 0]), ">90"), "Line 5, column 'NA': '>90'"),
        (format_csv()[:-20], "Line 10 has . cells"),
        ("id\ta\tb\nx\t1,234\t5,678\ny\t2,345\t6,789\n", "decimals or thousands"),
        (format_csv(pd.concat([CLEAN] * 30, ignore_index=True).rename(index="abc{}".format), ""), "--variables"),
        (format_csv(CLEAN.set_axis([f"ENSG0000000{k}" for k in range(9)])), "labels disagree"),
        (gzip.compress(format_csv().encode())[:-30], "cannot be read"),
        (bytes(8) + bytes(range(256)), "not a text table"),
        (
            "!Series_title\tx\n!series_matrix_table_begin\nID_REF\tGSM1\n!series_matrix_table_end\n",
            "GEO series matrix is empty",
        ),
        ("#1.2\n6\t9\n" + format_csv(CLEAN.T.assign(D="x")[["D", *CLEAN.index]], "Name", sep="\t"), "declares 6 rows"),
        ("sample,kind,,\na,x,1.5,2.5\nb,y,3.5,0.5\n", "None of the variables has a name"),
    ],
    ids=range(13),
)
def test_errors_name_cause_and_location(read_text, content, message):
    with pytest.raises(InputError, match=f"table.csv: .*{message}"):
        read_text(content)


def test_repeated_names(read_text):
    doubled = format_csv(pd.concat([CLEAN.T, 3 * CLEAN.T.iloc[[3]]]), "gene")
    with pytest.warns(DataWarning, match=r"most variable.*'MARCH1'"):
        assert np.allclose(read_text(doubled)["MARCH1"], 3 * CLEAN["MARCH1"])
    assert np.allclose(read_text(doubled, repeated="mean"), CLEAN * [1, 1, 1, 2, 1])
    with pytest.raises(InputError, match="'MARCH1'"):
        read_text(doubled, repeated="error")


def test_include_exclude_and_keep(read_text):
    content = format_csv(CLEAN.assign(batch=list("aabbccaab")))
    assert list(read_text(content, include=["007", "NA"], keep="batch")) == ["NA", "007", "batch"]
    assert list(read_text(content, exclude=["007"])) == ["NA", *NAMES[2:]]
    assert "'batch'" in read_text(content).attrs["notes"][0]
    with pytest.raises(InputError, match="Did you mean 'MARCH1'"):
        read_text(content, exclude=["march1"])


def test_binary_formats(tmp_path):
    CLEAN.to_parquet(tmp_path / "a.parquet")
    CLEAN.T.reset_index(names="gene").to_parquet(tmp_path / "b.parquet")
    CLEAN.to_excel(tmp_path / "c.XLSX", startrow=2, engine="openpyxl")
    with zipfile.ZipFile(tmp_path / "d.zip", "w") as archive:
        archive.writestr("d.csv", format_csv())
    for name in ("a.parquet", "b.parquet", "c.XLSX", "d.zip"):
        assert_clean(read_table(tmp_path / name))
    np.save(tmp_path / "e.npy", CLEAN.to_numpy().T)
    assert np.array_equal(read_table(tmp_path / "e.npy", variables="rows"), CLEAN)


def test_sheets(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "book.xlsx") as book:
        (2 * CLEAN).to_excel(book, sheet_name="raw")
        CLEAN.to_excel(book, sheet_name="clean")
    assert_clean(read_table(path, sheet="clean"))
    with pytest.raises(InputError, match=r"'raw', 'clean'.*--sheet"):
        read_table(path)


def test_anndata_in_and_out(tmp_path, hub):
    anndata = pytest.importorskip("anndata")
    values = hub.data.clip(lower=0)
    adata = anndata.AnnData(hub.data, layers={"sparse": scipy.sparse.csr_matrix(values)})
    adata.obs["batch"] = pd.Categorical(np.resize(["a", "b"], 120))
    adata.write_h5ad(tmp_path / "cells.h5ad")
    X = read_table(tmp_path / "cells.h5ad", layer="sparse", keep=["batch"])
    found, expected = Space(0.7).fit(X, covariates="batch"), Space(0.7).fit(values, covariates=adata.obs)
    pd.testing.assert_frame_equal(found.network_.edges, expected.network_.edges)
    model = Space().fit(adata[:, ::-1])
    model.network_.to_anndata(adata)
    assert np.array_equal(adata.varp["partial_correlation"].toarray(), model.partial_correlation_.toarray()[::-1, ::-1])
    adata.write_h5ad(tmp_path / "cells.h5ad")


def test_annotation_tables_and_edge_lists(tmp_path):
    (tmp_path / "samples.csv").write_text("Outcomes\n\nTime;Sample;Event\n1,5;007;1\n2,25;NA;0\n")
    assert read_annotations(tmp_path / "samples.csv").to_dict("index") == {
        "007": {"Time": 1.5, "Event": 1},
        "NA": {"Time": 2.25, "Event": 0},
    }
    (tmp_path / "edges.txt").write_text("Source;Target;Partial correlation\n;;r\na;b;-0,5\nb;c;0,25\n")
    assert read_edges(tmp_path / "edges.txt")["partial_correlation"].tolist() == [-0.5, 0.25]
    for content in ("From\tTo\ng 1\t007\ng 2\tNA\n", "g 1,007\ng 2,NA\n"):
        (tmp_path / "edges.txt").write_text(content)
        assert read_edges(tmp_path / "edges.txt").to_numpy().tolist() == [["g 1", "007"], ["g 2", "NA"]]


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("Data_Cortex_Nuclear.xlsx", (1080, 77)),
        ("GSE14520-GPL571_series_matrix.txt.gz", (43, 22_215)),  # Without the AFFX control probes.
        ("all_aml_train.gct", (38, 7071)),
    ],
)
def test_shapes_of_public_files(public_data, name, shape):
    assert read_table(public_data / "as-saved" / name).shape == shape


def test_a_measurement_named_like_an_identifier_stays_a_variable(read_text):
    foods = pd.DataFrame({"fat": CLEAN["NA"], "protein": [31, 4, 12, 9, 25, 7, 18, 2, 40], "time": [5, 5, 9] * 3})
    assert_clean(read_text(format_csv(foods, "name")), foods)
