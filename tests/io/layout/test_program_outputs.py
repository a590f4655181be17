"""Layouts that instruments, analysis programs and spreadsheets produce."""

from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

from parcornet import DataWarning, InputError, Space, read_dataset, read_table
from parcornet.io.converters import as_dataset

pytestmark = pytest.mark.filterwarnings("ignore::parcornet.DataWarning")

CASES = Path(__file__).parents[1] / "cases"
X = pd.DataFrame(
    np.random.default_rng(0).lognormal(size=(12, 6)).round(3),
    pd.Index([f"s{k}" for k in range(12)], name="sample"),
    ["a", "b", "c", "d", "e", "f"],
)
GENES = X.T.rename_axis("gene")


def assert_frame_matches(frame, expected=X):
    pd.testing.assert_frame_equal(frame, expected, check_names=False, check_dtype=False)


@pytest.mark.parametrize(
    ("name", "shape", "sample", "variable", "value"),
    [
        ("htseq_summary_rows.tsv", (20, 40), "lib01", "ENSG90000000000", 26),
        ("maxquant_statistics_as_samples.txt", (12, 29), "run01", "X00000", 14720500),
        ("metaphlan_transposed.txt", (20, 21), "GUT-01_profile", "k__Bacteria", 100),
        ("olink_wide_footer.csv", (40, 12), "D40", "PRTA", 7.592),
        ("otu_numeric_ids.tsv", (30, 20), "wA1", "3015621", 7),
        ("qualtrics_export.csv", (110, 8), "R_b21YddZc1e", "Q1", 2),
        ("tenx_matrix.mtx.gz", (40, 15), 0, "x0", 0),
        ("traits_number_column.csv", (60, 6), "M32", "mass", 19.3),
        ("yfinance_two_level_header.csv", (60, 25), "2021-03-01", "Close QQA", 54.62),
    ],
)
def test_program_output_shape_and_value(name, shape, sample, variable, value):
    frame = read_table(CASES / name)
    assert (frame.shape, frame.columns[0], frame.loc[sample, variable]) == (shape, variable, value)


def test_non_data_becomes_annotations(load_file):
    assert load_file(CASES / "htseq_summary_rows.tsv").samples.loc["lib01", "__no_feature"] == 14619
    assert load_file(CASES / "qualtrics_export.csv").samples["Duration (in seconds)"].iloc[0] == 396
    assays = load_file(CASES / "olink_wide_footer.csv").variables
    assert assays.loc["PRTA", ["Uniprot ID", "LOD"]].tolist() == ["Q90000", 0.722]
    assert load_file(CASES / "otu_numeric_ids.tsv").variables["taxonomy"].iloc[0] == "k__Bacteria;p__Phyl0;g__Genus0"


def append_rows(frame, **rows):
    return pd.concat([frame, pd.DataFrame(rows, frame.columns).T]).rename_axis(frame.index.name)


NOT_DATA = {
    "mean and sd": append_rows(X, Mean=X.mean(), SD=X.std(), CV=X.std() / X.mean(), n=12).to_csv(),
    "sd alone": append_rows(X, SD=X.std().round(3)).to_csv(),
    "subtotal": pd.concat([append_rows(X[:6], Average=X[:6].mean()), X[6:]]).to_csv(),
    "under the row numbers": X.reset_index().to_csv() + "Mean,," + "1.5," * 5 + "1.5\n",
    "footer": X.to_csv() + "\nLOD" + ",0.1" * 6 + "\nRecovery" + ",95%" * 6 + "\nSlope" + ",2" * 6 + "\n",
    "total column": X.assign(Total=X.sum(axis=1)).to_csv(),
    "total score": X.assign(total_score=X.sum(axis=1))[["a", "total_score", *"bcdef"]].to_csv(),
    "total beside genes": GENES.assign(Total=X.sum(), Max=X.max()).to_csv(),
    "deseq2": GENES.assign(baseMean=X.mean(), log2FoldChange=0.3, padj=0.01).rename_axis("").to_csv(),
    "star": append_rows(GENES, N_unmapped=9, N_noFeature=7).iloc[[6, 7, *range(6)]].rename_axis("").to_csv(sep="\t"),
    "mzmine": GENES.add_suffix(" Peak area").assign(**{"row m/z": 181.07}).rename_axis("row ID").to_csv(),
    "mothur": X.reset_index().assign(label=0.03, numOtus=6)[["label", "sample", "numOtus", *X]].to_csv(index=False),
}


@pytest.mark.parametrize("kind", NOT_DATA)
def test_summaries_and_bookkeeping_are_not_data(read_text, kind):
    with pytest.warns(DataWarning):
        assert_frame_matches(read_text(NOT_DATA[kind]))


def test_measurements_with_summary_names_are_kept(read_text):
    named = X.set_axis(["Status", "total protein", "SD", "length", "Score", "MAX"], axis=1).rename(index={"s11": "Max"})
    assert_frame_matches(read_text(named.to_csv()), named)
    assert_frame_matches(read_text(named.T.rename_axis("gene").to_csv()), named)
    assert list(read_text(NOT_DATA["total column"], include=["a", "Total"])) == ["a", "Total"]


def test_one_rank_of_nested_variables_is_fitted():
    taxa = Space().prepare(read_table(CASES / "metaphlan_transposed.txt"))
    assert len(taxa.names) == 12
    assert taxa.names.str.contains("|s__", regex=False).all()
    assert any("rank of species" in note for note in taxa.notes)
    pathways = X.set_axis(["P1", "P1|g__A.s__A_b", "P1|unclassified", "P2", "P2|g__A.s__A_b", "P3"], axis=1)
    assert list(Space().prepare(pathways).names) == ["P1", "P2", "P3"]


def test_decoys_are_never_fitted():
    path = CASES / "maxquant_statistics_as_samples.txt"
    with pytest.warns(DataWarning, match="flagged as decoy or contaminant: .*'X00029'"):
        frame = read_table(path)
    data = read_dataset(path)
    assert "X00029" in data.variables.index
    assert "X00029" not in frame
    assert list(frame) == list(data.names)
    flags = data.variables.columns[data.variables.isin(["+"]).any()]
    assert len(flags) > 0
    assert not flags.isin(frame.attrs["variable_annotations"]).any()  # They would make the fit depend on attrs.


def test_long_form_is_refused_with_the_option_that_pivots_it(read_text, load_file):
    with pytest.raises(InputError, match=r'long form.*--long "SampleID,Assay,NPX"'):
        read_table(CASES / "olink_long.csv")
    data = load_file(CASES / "olink_long.csv", long=["SampleID", "Assay", "NPX"])
    assert np.array_equal(
        data.values, pd.read_csv(CASES / "olink_long.csv").pivot(index="SampleID", columns="Assay")["NPX"]
    )
    assert (data.variables.loc["PRTA", "LOD"], data.samples.loc["D03", "Index"]) == (4.838, 3)

    tidy = X.set_axis(range(12)).stack().rename_axis(["who", "what"]).rename("y").sample(frac=1, random_state=0)
    with pytest.raises(InputError, match='"who,what,y"'):
        read_text(tidy.to_csv())
    assert np.array_equal(read_text(tidy.to_csv(), long=["who", "what", "y"]).loc[map(str, range(12)), X.columns], X)
    with pytest.raises(InputError, match="Line 74 gives 'a' in '0' a second time"):
        read_text(tidy.to_csv() + "0,a,5\n", long=["who", "what", "y"])
    averaged = read_text(tidy.to_csv() + "0,a,5\n", long=["who", "what", "y"], repeated="mean")
    assert averaged.loc["0", "a"] == (X.iloc[0, 0] + 5) / 2


def test_subjects_by_visits_are_not_long_form(read_text):
    visits = X.set_axis(pd.Index(list("pqrs") * 3, name="subject")).assign(visit=np.repeat(["pre", "mid", "post"], 4))
    assert read_text(visits.to_csv(), keep="subject")["subject"].tolist() == list("pqrs") * 3


def test_headers_of_several_rows(read_text, tmp_path):
    levels = X.set_axis(pd.MultiIndex.from_product([["left", "right"], ["x", "y", "z"]]), axis=1)
    expected = X.set_axis([" ".join(name) for name in levels], axis=1)
    assert_frame_matches(read_text(levels.to_csv()), expected)
    assert_frame_matches(
        read_text(levels.to_csv().replace("left,left,left,right,right,right", "left,,,right,,")), expected
    )
    levels.to_excel(tmp_path / "book.xlsx")
    levels.to_parquet(tmp_path / "table.parquet")
    assert_frame_matches(read_table(tmp_path / "book.xlsx"), expected)
    assert_frame_matches(read_table(tmp_path / "table.parquet"), expected)
    replicates = ",wt" * 6 + ",ko" * 6 + "\ngene" + ",1,2,3,4,5,6" * 2 + "\n" + GENES.to_csv(header=False)
    assert_frame_matches(
        read_text(replicates), X.set_axis([f"{group} {k}" for group in ("wt", "ko") for k in range(1, 7)])
    )


def test_a_row_of_groups_above_the_names_is_an_annotation(read_text):
    frame = read_text("group" + ",wt" * 6 + ",ko" * 6 + "\n" + GENES.to_csv(), keep="group")
    assert_frame_matches(frame, X.assign(group=["wt"] * 6 + ["ko"] * 6))


@pytest.mark.parametrize("name", ["adjacency.csv", "correlation_lower_triangle.csv"])
def test_a_matrix_of_pairs_is_not_samples(name):
    with pytest.raises(InputError, match=r"same names as the columns.*--covariance"):
        Space().fit(read_table(CASES / name))


def test_one_triangle_serves_as_a_covariance_matrix():
    triangle = read_table(CASES / "correlation_lower_triangle.csv")
    actual, expected = (Space().fit_covariance(each, 150).network_ for each in (triangle, triangle.fillna(triangle.T)))
    assert len(actual.edges) > 0
    pd.testing.assert_frame_equal(actual.edges, expected.edges)


def test_gct_with_more_annotations_than_genes(write_file, load_file):
    annotation_rows = "".join(f"annotation{k}\tna\tna" + f"\t{k if k % 2 else 'x'}" * 12 + "\n" for k in range(70))
    header, body = (
        GENES.reset_index(names="Name")
        .assign(Description="d")[["Name", "Description", *X.index]]
        .rename_axis("id")
        .to_csv(sep="\t")
        .split("\n", 1)
    )
    data = load_file(write_file(f"#1.3\n6\t12\t2\t70\n{header}\n{annotation_rows}{body}"))
    assert_frame_matches(pd.DataFrame(data.values, data.samples.index, data.names))
    assert data.samples.loc["s3", ["annotation2", "annotation69"]].tolist() == ["x", 69]
    assert data.variables.loc["a", "Description"] == "d"


def test_geo_with_two_channels_or_truncated(read_text):
    lines = {"title": "t", "characteristics_ch1": "age: 31", "characteristics_ch2": "age: pooled"}
    preamble = "".join(f"!Sample_{key}" + f'\t"{cell}"' * 12 + "\n" for key, cell in lines.items())
    truncated = f"!Series_title\tx\n{preamble}!series_matrix_table_begin\n" + GENES.rename_axis("ID_REF").to_csv(
        sep="\t"
    )
    frame = read_text(truncated + "!series_matrix_table_end\n", keep=["age", "age_ch2", "title"])
    assert_frame_matches(frame, X.assign(age=31, age_ch2="pooled", title="t"))
    with pytest.raises(InputError, match="truncated: it stops at line 12"):
        read_text(truncated)


def test_merged_cells(tmp_path):
    X.assign(group=["wt"] * 6 + ["ko"] * 6).to_excel(path := tmp_path / "book.xlsx", startrow=2, startcol=1)
    book = openpyxl.load_workbook(path)
    book.active["B1"] = "A title"
    for cells in ("B1:I1", "I4:I9", "I10:I15"):
        book.active.merge_cells(cells)
    book.save(path)
    assert_frame_matches(read_table(path, keep="group"), X.assign(group=["wt"] * 6 + ["ko"] * 6))


def test_date_like_gene_names_warn(read_text):
    with pytest.warns(DataWarning, match="date: '1-Mar', '2021-09-02 00:00:00'"):
        read_text(GENES.rename({"b": "1-Mar", "c": "2021-09-02 00:00:00"}).to_csv())


def test_a_variable_that_cannot_be_parsed_can_be_excluded_or_kept_as_text(read_text):
    staged = X.assign(stage=[1, 2, "2b", 3] * 3).to_csv()
    with pytest.raises(InputError, match=r"'2b' is not a number.*--exclude"):
        read_text(staged)
    assert_frame_matches(read_text(staged, exclude="stage"))
    assert read_text(staged, keep="stage")["stage"].tolist() == ["1", "2", "2b", "3"] * 3


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            GENES.rename_axis("").assign(Kingdom="B", Phylum="p", Genus=list("uvwxyz")).to_csv(),
            "rows are taxa.*--variables",
        ),
        (X.astype({"a": str}).to_csv(sep=";", decimal=","), r"column 'a': '1\.134' is not a number"),
        (
            "Date,Name,Open,Close\n"
            + "".join(f"2020-01-0{k // 3 + 1},{'ABC'[k % 3]},{k}.5,{k}.7\n" for k in range(12)),
            "Date,Name,Close",
        ),
    ],
    ids=["ranks", "two decimal marks", "prices"],
)
def test_ambiguous_layout_raises(read_text, content, message):
    with pytest.raises(InputError, match=message):
        read_text(content)


def test_samples_named_like_a_measure_and_a_row_of_codes(read_text):
    names = [f"{k} high intensity" for k in range(6)] + [f"{k} rest" for k in range(6)]
    coded = X.set_axis(names).assign(Label=[0, 1] * 6)
    assert_frame_matches(read_text(coded[["Label", *X]].T.rename_axis("gene").to_csv()), X.set_axis(names))


def test_a_clean_table_gets_no_note(read_text):
    for content in (X.to_csv(), GENES.to_csv(), X.to_csv(index=False)):
        assert read_text(content).attrs["notes"] == []


def test_increasing_float_first_column_is_a_variable(read_text):
    increasing = X.sort_values("a", ignore_index=True)
    assert_frame_matches(read_text(increasing.to_csv(index=False)), increasing)


def test_lines_of_long_form_without_a_name_are_reported(read_text):
    with pytest.warns(DataWarning, match="Left out 1 line with no sample or variable name, first line 74"):
        frame = read_text(X.stack().rename_axis(["s", "v"]).rename("y").to_csv() + ",a,5\n", long=["s", "v", "y"])
    assert_frame_matches(frame)


def test_a_frame_with_repeated_names_is_refused():
    with pytest.raises(InputError, match="Variable names repeat: 'a'"):
        as_dataset(X.rename(columns={"b": "a"}))
