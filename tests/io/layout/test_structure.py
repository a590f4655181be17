"""The structural rules on names that no list contains, on tables that only resemble their cases, and their options."""

import numpy as np
import openpyxl
import pandas as pd
import pytest

from parcornet import DataWarning, InputError, Prior, Space, read_dataset, read_table

pytestmark = pytest.mark.filterwarnings("ignore::parcornet.DataWarning")

RNG = np.random.default_rng(0)
GENES = pd.DataFrame(
    np.exp(RNG.normal(10, 1.5, (40, 1)) + RNG.normal(0, 0.3, (40, 8))).round(1),
    pd.Index([f"{a}{b}ase" for a in "abcde" for b in "klmnopqr"], name="gene"),
    [f"s{k}" for k in range(8)],
)
TISSUES = ["liver", "brain", "heart", "lung", "skin", "gut", "bone", "fat"]
SMALL = pd.DataFrame(RNG.uniform(size=GENES.shape).round(3), GENES.index, GENES.columns)


def assert_values_equal(frame, expected=GENES.T):
    pd.testing.assert_frame_equal(frame, expected, check_names=False, check_dtype=False)


@pytest.mark.parametrize("other", [SMALL, (GENES * 1.1).round(4)], ids=["another scale", "rescaled copy"])
def test_unknown_measures_are_listed_with_the_option(read_text, other):
    content = GENES.add_suffix(" zork").join(other.add_suffix(" quux")).to_csv()
    with pytest.raises(InputError, match=r"8 sample names.*(?=.*'zork')(?=.*'quux').*--measure"):
        read_text(content)
    assert_values_equal(read_text(content, measure="zork"))
    assert len(read_text(content, measure="all")) == 16
    with pytest.raises(InputError, match="measure is 'zorg', but no columns"):
        read_text(content, measure="zorg")


def test_measure_overrides_the_preference(read_text):
    content = SMALL.add_prefix("LFQ intensity ").join(GENES.add_prefix("iBAQ ")).to_csv()
    assert_values_equal(read_text(content), SMALL.T)
    assert_values_equal(read_text(content, measure="iBAQ"))


def test_channel_totals_are_not_samples(read_text):
    channels = GENES.set_axis([f"{k} {plex}" for plex in "ab" for k in range(4)], axis=1)
    totals = channels.T.groupby(lambda name: name[0]).sum().T
    content = pd.concat(
        [totals.join(channels).add_prefix(f"Reporter intensity {kind}") for kind in ("corrected ", "")], axis=1
    )
    assert_values_equal(read_text(content.to_csv()), channels.T)


@pytest.mark.parametrize(
    "names",
    [
        [f"P{k}_{tissue}" for k in range(4) for tissue in ("tumour", "normal")],
        [f"{group}_{k}" for group in ("WT", "KO") for k in range(4)],
        [f"{tissue}_counts" for tissue in TISSUES],
        [*TISSUES[:6], "Heat_RT", "Total_RNA"],
        ["control", *(f"T{k}" for k in range(6)), "pool"],
    ],
    ids=lambda names: names[-1],
)
def test_samples_of_a_design_are_all_kept(read_text, names):
    frame = read_text(GENES.set_axis(names, axis=1).to_csv())
    assert (list(frame.index), frame.attrs["notes"]) == (names, [])


def test_failed_sample_with_a_serial_name_is_kept(read_text):
    assert list(read_text(GENES.assign(s7=SMALL["s7"]).to_csv()).index) == list(GENES)


@pytest.mark.parametrize("names", [list(GENES), TISSUES], ids=["serial", "free"])
def test_columns_unlike_the_samples_are_set_aside_and_restored(read_text, names):
    genes = GENES.set_axis(names, axis=1)
    content = genes.assign(zork=SMALL["s0"], quux=RNG.permutation(GENES["s0"]))[["zork", *names, "quux"]].to_csv()
    with pytest.warns(DataWarning, match="2 columns unlike the samples.*'zork', 'quux'"):
        assert_values_equal(read_text(content), genes.T)
    assert list(read_text(content, restore="quux").index) == [*names, "quux"]
    assert list(read_text(content, exclude=names[0]).index) == names[1:]
    with pytest.raises(InputError, match=r"restore names 'quuz'.*Did you mean 'quux'"):
        read_text(content, restore="quuz")


def test_statistics_of_one_sample_are_refused(read_text):
    with pytest.raises(InputError, match=r"No column is a sample.*--restore"):
        read_text(GENES.iloc[:, :4].set_axis(["coverage", "FPKM", "FPKM_conf_lo", "FPKM_conf_hi"], axis=1).to_csv())


def test_row_of_codes_above_genes_is_an_annotation(read_text):
    content = GENES.to_csv().replace("\nakase", "\nplate" + ",1,2" * 4 + "\nakase")
    assert_values_equal(read_text(content, keep="plate"), GENES.T.assign(plate=[1, 2] * 4))
    assert_values_equal(read_text(content))


def test_rows_above_an_indented_header_are_annotations(read_text):
    numbered = GENES.set_axis([str(28_499 + 7 * k) for k in range(8)], axis=1)
    body = numbered.assign(RT=SMALL["s0"], Mass=100 * SMALL["s1"], Adduct="M+H")[["RT", "Mass", "Adduct", *numbered]]
    content = ",,,Class" + ",a,b" * 4 + "\n,,,Order,3,1,2,8,7,4,5,6\n" + body.to_csv()
    assert_values_equal(read_text(content, keep="Order"), numbered.T.assign(Order=[3, 1, 2, 8, 7, 4, 5, 6]))


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (GENES.rename_axis("").to_csv(), "rows differ in level"),
        (GENES.rename_axis("Sample").to_csv(), "headed 'Sample', but the rows differ in level"),
        (SMALL.rename_axis("").add_prefix("ctrl_").to_csv(), "experimental conditions"),
        (SMALL.rename_axis("").to_csv().replace("\nakase", "\nDiet" + ",fat,lean" * 4 + "\nakase"), "row 'Diet'"),
    ],
    ids=range(4),
)
def test_weak_evidence_for_variables_in_rows_asks(read_text, content, reason):
    with pytest.raises(InputError, match=f"{reason}.*--variables"):
        read_text(content)
    assert read_text(content, variables="rows").shape == (8, 40)


def test_sequence_variants_are_variables(read_text):
    variants = GENES.set_axis(["".join(RNG.choice(list("ACGT"), 120)) for _ in GENES.index])
    assert_values_equal(read_text(variants.to_csv()), variants.T)


@pytest.mark.parametrize("heading", ["record_id", "Record ID"])
def test_redcap_records_are_samples(read_text, heading):
    records = pd.concat([SMALL] * 4).set_axis(pd.Index([f"site-{k}" for k in range(160)], name=heading))
    assert_values_equal(read_text(records.assign(intake_complete=2).to_csv()), records)


def test_header_without_corner_and_an_empty_last_column(read_text):
    content = GENES.assign(s7=np.nan).to_csv(index_label=False)
    assert_values_equal(read_text(content, variables="rows"), GENES.assign(s7=np.nan).T)
    header, body = GENES.to_csv().split("\n", 1)
    assert_values_equal(read_text(header + "\n" + body.replace("\n", ",\n")))
    with pytest.raises(InputError, match=r"one cell shorter.*'liver' could head the first column or the second"):
        read_text(GENES.assign(s7=np.nan).set_axis(TISSUES, axis=1).to_csv(index_label=False), variables="rows")


def test_rows_without_their_trailing_empty_cells(read_text):
    incomplete = GENES.mask(SMALL < 0.2)
    lines = [line.rstrip("\t") for line in incomplete.to_csv(sep="\t").splitlines()]
    assert_values_equal(read_text("\n".join(lines)), incomplete.T)


def test_last_column_may_be_a_list(read_text):
    header, *lines = GENES.to_csv().splitlines()
    content = "\n".join([f"{header},peptides", *(line + ",PEPK" * (2 + k % 4) for k, line in enumerate(lines))])
    assert_values_equal(read_text(content))


@pytest.mark.parametrize("separator", ["", "\n", "Second run\n"], ids=["adjacent", "empty line", "title"])
def test_concatenated_tables_are_never_one(read_text, separator):
    content = GENES.to_csv() + separator + SMALL.to_csv()
    with pytest.raises(InputError, match="holds 2 tables"):
        read_text(content)
    assert_values_equal(read_text(content, table=2), SMALL.T)


def test_stacked_tables_in_a_workbook_and_with_numeric_headers(read_text, tmp_path):
    with pd.ExcelWriter(path := tmp_path / "book.xlsx") as book:
        GENES.to_excel(book)
        SMALL.iloc[:, :5].to_excel(book, startrow=44)
    with pytest.raises(InputError, match="holds 2 tables"):
        read_table(path)
    assert_values_equal(read_table(path, table=2), SMALL.iloc[:, :5].T)
    years = GENES.set_axis(range(2001, 2009), axis=1).to_csv()
    with pytest.raises(InputError, match="holds 2 tables"):
        read_text(f"{years}\n{years}")


def test_rows_of_another_length_are_refused_with_the_option(read_text):
    content = GENES.to_csv() + SMALL.iloc[:, :5].to_csv(header=False)
    with pytest.raises(InputError, match=r"change their length after line 41.*--table 1"):
        read_text(content)
    assert_values_equal(read_text(content, table=1))


def test_wide_report_in_long_form_gets_advice_that_works(read_text):
    report = GENES.stack().rename_axis(["PG.Genes", "R.FileName"]).rename("PG.Quantity").reset_index()
    report = pd.concat([report] * 3).assign(
        **{f"{name} score": RNG.normal(size=960) for name in [*GENES.index, "area"]}
    )
    with pytest.raises(InputError, match=r'--long "R.FileName,PG.Genes,PG.Quantity" --repeated mean'):
        read_text(report.to_csv(index=False))
    assert_values_equal(
        read_text(report.to_csv(index=False), long=[*list(report)[1::-1], "PG.Quantity"], repeated="mean")
    )


CODES = pd.DataFrame(RNG.integers(1, 5, (120, 4)), [f"R{k}" for k in range(120)], ["q1", "q2", "q3", "q4"])


def format_answers(levels):
    return CODES.map(lambda code: levels[code - 1])


@pytest.mark.parametrize(
    "levels",
    [
        ["Never", "Rarely", "Sometimes", "Always"],
        ["None", "Mild", "Moderate", "Severe"],
        ["Very Dissatisfied", "somewhat dissatisfied", "somewhat satisfied", "very satisfied"],
        ["1 - nie", "2 - selten", "3 - oft", "4 - immer"],
        ["jamais (1)", "parfois (2)", "souvent (3)", "toujours (4)"],
        ["1 = not at all", "2", "3", "4 = wholly"],
    ],
    ids=lambda levels: levels[0],
)
def test_standard_and_numbered_answers_are_coded(read_text, levels):
    answers = format_answers(levels)
    answers.iloc[5, 1] = "Don't know"
    assert_values_equal(read_text(answers.to_csv()), CODES.mask(answers == "Don't know"))


def test_other_answers_stop_the_run(read_text):
    content = format_answers(["nie", "selten", "oft", "immer"]).join(CODES[["q1", "q2"]].add_prefix("x")).to_csv()
    with pytest.raises(InputError, match=r"4 columns.*order is not known: 'immer'.*--include"):
        read_text(content, variables="columns")
    assert list(read_text(content, variables="columns", include=["xq1", "xq2"])) == ["xq1", "xq2"]


def test_misspelt_answer_is_located(read_text):
    answers = format_answers(["Never", "Rarely", "Sometimes", "Always"])
    answers.iloc[9, 2] = "Rarly"
    with pytest.raises(InputError, match=r"Line 11 \(row 'R9'\), column 'q3': 'Rarly'"):
        read_text(answers.to_csv())


def test_few_yes_no_columns_stay_annotations(read_text):
    flags = {name: RNG.choice(["yes", "no"], 40) for name in ("smoker", "diabetic", "treated")}
    assert_values_equal(read_text(SMALL.rename_axis("patient").assign(**flags).to_csv()), SMALL)


def test_controls_and_decoys_are_nodes_that_can_be_restored(write_file):
    genes = GENES.rename({"akase": "ERCC-00002", "alase": "REV__Q1", "amase": "POS_A", "anase": "ERCC1"})
    path = write_file(genes.assign(Decoy=["+" if name == "aoase" else "" for name in genes.index]).to_csv())
    data = read_dataset(path)
    assert sorted(data.variables.index.difference(data.names)) == ["ERCC-00002", "REV__Q1", "aoase"]
    assert len(read_dataset(path, restore=["ERCC-00002", "REV__Q1", "aoase"]).names) == 40


def test_lists_match_through_annotations_and_may_have_a_header(read_text):
    content = GENES.assign(gene_name=GENES.index.str.upper()).to_csv()
    assert list(read_text(content, include=["symbol", "AKASE", "alase"])) == ["akase", "alase"]
    assert list(read_text(content, exclude=["AKASE"])) == list(GENES.index[1:])
    with pytest.raises(InputError, match="include names 'ZZASE'"):
        read_text(content, include=["ZZASE", "AKASE"])


@pytest.mark.parametrize("first_column", [list("ab") * 20, SMALL["s0"].tolist()], ids=["repeated", "fractional"])
def test_unnamed_tables_join_by_order(read_text, write_file, first_column):
    side_table = pd.DataFrame({"first": first_column, "age": range(40, 0, -1)})
    frame = read_text(
        SMALL.to_csv(index=False), samples=write_file(side_table.to_csv(index=False), "b.csv"), keep=side_table
    )
    assert_values_equal(frame, SMALL.reset_index(drop=True).join(side_table))
    with pytest.raises(InputError, match=r"joined by order.*39 samples.*40 rows"):
        read_text(SMALL[1:].to_csv(index=False), samples=write_file(side_table.to_csv(index=False), "b.csv"))


def test_spreadsheet_errors_are_reported(tmp_path):
    GENES.to_excel(path := tmp_path / "book.xlsx")
    book = openpyxl.load_workbook(path)
    book.active["C4"] = "#DIV/0!"
    book.save(path)
    with pytest.warns(DataWarning, match="1 cell with a spreadsheet error as missing: '#DIV/0! in row 4, column 3'"):
        assert_values_equal(read_table(path), GENES.mask(GENES.iloc[2, 1] == GENES).T)


def test_prior_matches_through_annotations(write_file):
    data = read_dataset(write_file(GENES.assign(gene_name=GENES.index.str.upper()).to_csv()))
    prior = Prior(required=[("AKASE", "alase")], regulators=["TF", "AKASE", "BKASE"])
    network = Space(alpha=1.5, prior=prior, adjust="none").fit(data).network_
    assert network.nodes.loc[network.nodes["regulator"], "name"].tolist() == ["akase", "bkase"]
    assert ["akase", "alase"] in network.edges[["source", "target"]].to_numpy().tolist()
    assert "absent-regulators" not in [step["name"] for step in network.run["steps"]]


@pytest.mark.parametrize("mark", [" ", "\u00a0", "'"])
def test_grouped_digits_are_numbers(read_text, mark):
    cells = GENES.map(lambda value: f"{value:,}".replace(",", mark).replace(".", ","))
    assert_values_equal(read_text(cells.to_csv(sep=";")))


def test_item_with_one_unknown_level_is_not_dropped(read_text):
    answers = format_answers(["Never", "Rarely", "Sometimes", "Always"])
    with pytest.raises(InputError, match="column 'q4': 'Now and then'"):
        read_text(answers.assign(q4=answers["q4"].replace("Rarely", "Now and then")).to_csv())


def test_label_rows_of_a_survey_export_are_not_answers(read_text):
    header, body = format_answers(["Never", "Rarely", "Sometimes", "Always"]).to_csv().split("\n", 1)
    label_rows = "Respondent,Sleep?,Eat?,Walk?,Read?\nrecordId,QID1,QID2,QID3,QID4\n"
    assert_values_equal(read_text(f"{header}\n{label_rows}{body}"), CODES)


def test_header_split_between_labels_and_variables(read_text):
    samples = GENES.T.assign(plate="p1", scale=SMALL.iloc[0], gap="").reset_index(names="SampleId")
    body = samples[["plate", "SampleId", "scale", "gap", *GENES.index]].to_csv(index=False, header=False)
    header = f",,,SeqId,{','.join(GENES.index)}\n,,,Dilution{',20,0.5' * 20}\nPlateId,SampleId,NormScale{',' * 41}\n"
    assert_values_equal(frame := read_text(header + body))
    assert frame.attrs["variable_annotations"]["Dilution"]["alase"] == 0.5


def test_columns_beyond_an_annotation_are_annotations(read_text):
    content = GENES.assign(zork=GENES["s0"] + 1, score=SMALL["s0"])[["zork", "score", *GENES]].to_csv()
    assert_values_equal(read_text(content))


def test_columns_numbered_with_gaps_ask_for_the_orientation(read_text):
    table = pd.concat([SMALL] * 3, axis=1).set_axis([f"HU_{k + k // 3:03}" for k in range(24)], axis=1).rename_axis("")
    with pytest.raises(InputError, match=r"serial numbers with gaps.*--variables"):
        read_text(table.to_csv())
    assert read_text(table.set_axis([f"Q{k}" for k in range(24)], axis=1).to_csv()).shape == (40, 24)
