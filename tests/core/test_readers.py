import csv
import io
import json
import unicodedata

import numpy as np
import openpyxl
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

import emosight as es
from emosight.core import limits
from emosight.core.inputs.prompts import as_prompts, as_texts
from emosight.core.inputs.stimuli import as_stimuli, stimulus_coords

SEEDED = settings(max_examples=60, derandomize=True, deadline=None, database=None)
HEADER = ["text", "valence", "arousal", "type", "id", "weight"]
ROWS = [
    ['I won; "thrilled", at last!', "positive", 4.5, "first-person", "007", 1.25],
    ["None", "neutral", 3, "factual", "NA", -2.5],
    ["=Her café\nis gone.", "negative", "", "narrative", "12", 3],
]
CLEAN = {
    "text": [row[0] for row in ROWS],
    "valence": [1.0, 0.0, -1.0],
    "arousal": [4.5, 3.0, np.nan],
    "type": ["first-person", "factual", "narrative"],
    "group": ["text-1", "text-2", "text-3"],
    "id": ["007", "NA", "12"],
    "weight": [1.25, -2.5, 3.0],
}


def save(path, rows, delimiter=",", newline="\n", encoding="utf-8"):
    if path.suffix == ".xlsx":
        book = openpyxl.Workbook()
        book.active.append(["Notes on the study"])
        sheet = book.create_sheet("data")
        for row in rows:
            sheet.append(row)
        book.save(path)
    else:
        text = io.StringIO()
        csv.writer(text, delimiter=delimiter, lineterminator="\n").writerows(rows)
        path.write_bytes(text.getvalue().replace("\n", newline).encode(encoding))
    return path


@pytest.fixture
def file(tmp_path):
    def write(content, name="s.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return write


@SEEDED
@given(
    form=st.sampled_from([(".csv", ","), (".CSV", ";"), (".tsv", "\t"), (".txt", "\t"), (".xlsx", "")]),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig"]),
    restyle=st.sampled_from([str, str.upper, lambda word: f" {word.title()}\u00a0"]),
    above=st.sampled_from([[], [["Stimuli, final"], []], [["Text"], ["Author:", "Lab"]]]),
    index=st.sampled_from([None, "", "Unnamed: 0", "index"]),
    habits=st.sets(st.sampled_from(["decimal commas", "blank rows", "trailing cell", "decomposed"])),
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(
    tmp_path_factory, form, newline, encoding, restyle, above, index, habits
):
    rows = [[restyle(name) for name in HEADER]]
    for text, valence, arousal, kind, name, weight in ROWS:
        if "decimal commas" in habits:
            arousal, weight = (str(number).replace(".", ",") for number in (arousal, weight))
        text = unicodedata.normalize("NFD", text) if "decomposed" in habits else text
        rows.append([text, restyle(valence), arousal, restyle(kind), name, weight])
    if index is not None:
        rows = [[label, *row] for label, row in zip([index, 0, 1, 2], rows, strict=True)]
    if "trailing cell" in habits:
        rows = [[*row, ""] for row in rows]
    if "blank rows" in habits:
        rows = [*rows[:2], [], [""] * 6, *rows[2:], [" "]]
    path = save(tmp_path_factory.getbasetemp() / f"s{form[0]}", above + rows, form[1], newline, encoding)
    frame = es.read_stimuli(path)
    pd.testing.assert_frame_equal(frame, pd.DataFrame(CLEAN), check_dtype=False)
    assert frame.attrs["midpoint"] == {"valence": 0}


@SEEDED
@given(
    st.lists(st.text(st.sampled_from("ab7é, ;\t\"'\n|=#\\\u2028"), min_size=1), min_size=1, max_size=5),
    st.sampled_from([",", ";", "\t"]),
    st.booleans(),
)
def test_any_prompt_survives_a_table(tmp_path_factory, texts, delimiter, alone):
    texts = [text.strip() or "x" for text in texts]
    rows = [[text] if alone else [text, "x"] for text in ["prompt", *texts]]
    path = save(tmp_path_factory.getbasetemp() / "p.csv", rows, delimiter)
    assert es.read_prompts(path) == list(dict.fromkeys(texts))


@SEEDED
@given(
    st.lists(
        st.sampled_from(
            [b"text", b"valence", b"1,5", b"[", b'{"text":', b"}", *map(str.encode, ',;\t"\n\0 ')]
        )
    ),
    st.binary(max_size=3),
    st.sampled_from([".csv", ".tsv", ".txt", ".jsonl", ".xlsx"]),
)
def test_any_bytes_give_texts_or_a_message_that_names_the_file(tmp_path_factory, pieces, tail, suffix):
    path = tmp_path_factory.getbasetemp() / f"any{suffix}"
    path.write_bytes(b"".join(pieces) + tail)
    try:
        assert all(text.strip() for text in es.read_stimuli(path).text)
    except es.EmosightError as error:
        assert path.name in str(error)


def test_json_lines_and_arrays(file):
    records = [dict(zip(HEADER, row, strict=True)) for row in ROWS]
    records[1] = {key.upper(): value for key, value in records[1].items()}
    for content, name in (
        ("\n\n".join(map(json.dumps, records)), "s.jsonl"),
        (json.dumps(records), "s.json"),
    ):
        pd.testing.assert_frame_equal(
            es.read_stimuli(file(content, name)), pd.DataFrame(CLEAN), check_dtype=False
        )


def test_plain_lines_are_whole_texts(file):
    lines = ["Text, call or write?", '"Hi," she said; then left.', "None", "007", "a\u2028b", "# one"]
    assert es.read_prompts(file("\ufeff" + "\r\n\r\n".join(lines * 2), "p.txt")) == lines
    assert es.read_prompts(file(f"prompt\n{lines[0]}\n", "p.csv")) == lines[:1]


def test_a_quote_in_unquoted_tsv_swallows_nothing(file):
    frame = es.read_stimuli(file('text\tvalence\n"Wait\tnegative\nfor me"\tpositive\n', "s.tsv"))
    assert frame.text.tolist() == ['"Wait', 'for me"']


def test_own_columns_encoding_and_midpoints(file):
    path = file("Satz;V;A;Formality;valence\nschön;4,125;hoch;2;x\nübel;1;tief;5;y\n".encode("cp1252"))
    options = {"encoding": "cp1252", "text_column": "satz", "valence_column": "V"}
    frame = es.read_stimuli(path, **options)
    assert (frame.text.tolist(), frame.valence.tolist()) == (["schön", "übel"], [4.125, 1])
    assert (frame.valence_column.tolist(), frame.attrs["midpoint"]) == (["x", "y"], {})
    assert es.read_stimuli(path, midpoint=3, **options).attrs["midpoint"] == {"valence": 3}
    for midpoint in ({"V": 3, "Formality": 4}, "valence=3, formality=4"):
        frame = es.read_stimuli(path, midpoint=midpoint, **options)
        assert as_stimuli(frame[1:]).attrs["midpoint"] == {"valence": 3, "formality": 4}
    with pytest.raises(es.EmosightError, match="Did you mean 'formality'"):
        es.read_stimuli(path, midpoint={"formalty": 3}, **options)


def test_workbooks_fill_merged_labels_and_ask_which_sheet(tmp_path):
    book = openpyxl.Workbook()
    for sheet, last in ((book.active, "two"), (book.create_sheet("pilot"), 1984)):
        for row in (["text", "valence"], ["one", "negative"], [last]):
            sheet.append(row)
        sheet.merge_cells("B2:B3")
    book.save(tmp_path / "s.xlsx")
    with pytest.raises(es.EmosightError, match="several sheets"):
        es.read_stimuli(tmp_path / "s.xlsx")
    frame = es.read_stimuli(tmp_path / "s.xlsx", sheet="pilot")
    assert (frame.text.tolist(), frame.valence.tolist()) == (["one", "1984"], [-1, -1])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            "Title\n\ntext,valence\na,positive\nb,postive\n",
            r"s\.csv, row 5: .*'postive'. Did you mean 'positive'",
        ),
        ("text,valence\na,1\nb,2\nc,positive\n", "row 4: valence holds numbers"),
        ("text,valence\na,inf\nb,2\nc,3\n", "row 2: valence holds numbers"),
        ('text,valence\na,"1,234"\nb,2\n', "row 2: .* decimal or thousands"),
        ("text;valence\na;1.234\nb;2,5\n", "row 2: .* decimal or thousands"),
        ("text,valence\nWell, yes,positive\n", "row 2: expected 2 cells, but got 3"),
        ("text,valence\na,positive\ncut off", "row 3: expected 2 cells, but got 1"),
        ('text,valence\n"a,positive\nb,negative\n', "row 2: a cell opens with a quote"),
        ("text,valence\n,positive\n", "row 2: the text is empty"),
        ("text,valence\n#NAME?,positive\n", "row 2: expected a text"),
        ("text,valence\na,1\nb,2\nTotal,3\n", "row 4: this sums up"),
        ("text,Valence,valence\na,1,2\n", "two columns called 'valence'"),
        ("sentence,valence\ntext,positive\n", "no column 'text'. Its header has: 'sentence', 'valence'"),
        ("text\nok\ncafé\n".encode("cp1252"), "row 3: this is not UTF-8 text.*encoding option"),
        ("text\nok\n".encode("utf-16-le"), "not UTF-8 text"),
        ('{"text": ["a"]}', "row 1: expected a text"),
        ('{"text": "a"}\n{"text": ', "row 2: this is not valid JSON"),
        ("text,valence\n", "empty"),
        ("\n \n", "empty"),
        pytest.param("text\n" + "a" * 200_000, "row 2: the text has 200,000 characters", id="long"),
    ],
)
def test_what_is_ambiguous_is_refused_with_its_row(file, content, message):
    with pytest.raises(es.EmosightError, match=message):
        es.read_stimuli(file(content))


def test_an_oversized_file_is_refused_unread(file):
    with file("").open("wb") as sparse:
        sparse.truncate(limits.MAX_FILE_BYTES + 1)
    with pytest.raises(es.EmosightError, match="the limit is"):
        es.read_prompts(sparse.name)


def test_python_values_are_taken_as_they_are(file):
    texts = ["b ", "a", "b "]
    for form in (texts, iter(texts), np.array(texts), pd.Series(texts), pd.DataFrame({"Text": texts})):
        assert as_prompts(form) == ["b ", "a"]
    assert as_texts(texts) == as_stimuli(texts).text.tolist() == texts
    assert as_prompts("p.txt") == ["p.txt"]
    assert as_prompts(file("one\ntwo", "p.txt")) == ["one", "two"]
    for bad in ([], None, 3, ["a", None], ["a", 3], [" "], [["a"]], b"a", pd.DataFrame({"x": ["a"]})):
        for convert in (as_prompts, as_stimuli):
            with pytest.raises(es.EmosightError):
                convert(bad)


def test_checking_the_bundled_stimuli_again_changes_nothing():
    frame = es.read_stimuli()
    pd.testing.assert_frame_equal(as_stimuli(frame), frame)
    assert as_stimuli(frame).attrs == frame.attrs == {"midpoint": {"valence": 0, "arousal": 0}}


def test_any_column_can_be_stored_beside_activations(tmp_path):
    columns = {"layer": [1, 2], "layer_column": ["x", None], "a/b": pd.array([1, None]), 7: [True, False]}
    frame = as_stimuli(
        pd.DataFrame({"text": ["a\0", "b"], "Valence": [" Positive", None], **columns}, [5, 5])
    )
    es.write(xr.Dataset(coords={"layer": [0], **stimulus_coords(frame)}), tmp_path / "a.nc")
    stored = es.read(tmp_path / "a.nc")
    assert stored.text.values.tolist() == ["a\0", "b"]
    assert stored.layer_column.values.tolist() == ["x", ""]
    assert stored.layer_column_column.values.tolist() == [1, 2]
    assert stored["7"].values.tolist() == [True, False]
    np.testing.assert_equal([stored["a/b"].values, stored.valence.values], [[1, np.nan]] * 2)


def test_signed_prompts_read_the_stimuli_as_pandas_saves_them(tmp_path):
    stimuli = es.read_stimuli()
    stimuli.to_csv(tmp_path / "saved.csv")
    signs = es.read_signed_prompts(tmp_path / "saved.csv")["sign"]
    assert signs.tolist() == stimuli["valence"][stimuli["valence"] != 0].tolist()


def test_signed_prompts_are_tidied_as_other_prompts_are(tmp_path):
    (tmp_path / "p.csv").write_text(
        'prompt,sign\n" Cafe\u0301. ",-1e+00\nCaf\u00e9.,-1\nYes.,+1.00\nNo.,\n', "utf-8"
    )
    assert es.read_signed_prompts(tmp_path / "p.csv").values.tolist() == [["Caf\u00e9.", -1], ["Yes.", 1]]


def test_emobank_may_have_further_columns_and_a_fault_names_its_row(tmp_path):
    file, rows = tmp_path / "e.csv", "id,split,V,A,D,text,note\nd_1_2,train,2.5,3,3,Rain.,x\n"
    file.write_text(rows)
    assert es.read_emobank(file)[["valence", "group", "note"]].values.tolist() == [[2.5, "d", "x"]]
    file.write_text(rows + "d_3_4,test,about 3,3,3,Sun.,y\n")
    with pytest.raises(es.EmosightError, match="e.csv, row 3: v holds numbers"):
        es.read_emobank(file)
