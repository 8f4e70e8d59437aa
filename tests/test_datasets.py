import json
from io import BytesIO

import pandas as pd
import pytest

ROWS = [
    {"id": "007", "query": "Où?", "response": "NA", "context": ["a, b", "c"]},
    {"id": "1e5", "query": 'Say "hi"', "response": "two\nlines ${x}", "context": ["d"]},
]
ECHO = """
    import evalflow

    def echo(query: str, response: str, context: evalflow.Context):
        return {"score": 1, "seen": [query, response, [chunk.chunk_text for chunk in context]]}
"""
CSV = (
    "id,query,response,context\n"
    '007,Où?,NA,"[""a, b"", ""c""]"\n'
    '1e5,"Say ""hi""","two\nlines ${x}",d\n'
)
SAVED = {
    "clean.jsonl": "\n".join(map(json.dumps, ROWS)).encode(),
    "windows.jsonl": ("\ufeff" + "\r\n\r\n".join(map(json.dumps, ROWS))).encode(),
    "clean.csv": CSV.encode(),
    "excel.CSV": ("\ufeff" + CSV.replace("\n", "\r\n") + ",,,\r\n").encode(),
    "titled.csv": ("Results, March\n\n" + CSV).encode(),
    "headers.csv": CSV.replace("id,query,response", "ID, Query ,RESPONSE").encode(),
    "semicolons.csv": (
        "id;query;response;context;\n007;Où?;NA;['a, b', 'c'];\n"
        '1e5;"Say ""hi""";"two\nlines ${x}";d;\n'
    ).encode(),
    "pandas.csv": pd.DataFrame(ROWS).to_csv().encode(),
    "numpy.csv": pd.read_parquet(BytesIO(pd.DataFrame(ROWS).to_parquet())).to_csv().encode(),
    "pandas.tsv": pd.DataFrame(ROWS).to_csv(sep="\t", index=False).encode(),
    "pandas.parquet": pd.DataFrame(ROWS).to_parquet(),
}


@pytest.mark.parametrize("name", SAVED)
def test_every_way_of_saving_gives_the_same_rows(project, name):
    project.write("plugin.py", ECHO)
    scores = project.run(f"data={project.write(name, SAVED[name])}", "metrics=echo").scores
    assert list(scores.row_id) == ["007", "1e5"]
    assert [json.loads(result)["seen"] for result in scores.result] == [
        [row["query"], row["response"], row["context"]] for row in ROWS
    ]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", b'{"value": 1}\n{"value": \n', "line 2, column"),
        ("a.jsonl", b'{"value": 1}\n[1]\n', "line 2: each line must hold one JSON object"),
        ("a.jsonl", b"\n", "has no rows"),
        ("a.csv", b"id,value\n", "has no rows"),
        ("a.csv", b"id,value\na,1\nb,2,3\n", "line 3, column 3: 3 cells, but the header has 2"),
        ("a.csv", b'id,value\na,"1\nb,2\n', "line 2, column 2: a quoted cell is not closed"),
        ("a.csv", b"id,value\na,1\na,2\n", "line 3: the id 'a' is also on line 2"),
        ("a.csv", b"id,value\na,1\n,2\n", "line 3: the id is empty"),
        ("a.csv", b"value,Value\n1,2\n", "two columns are named 'value'"),
        ("a.csv", b"id,value\ncaf\xe9,1\n", "line 2, column 4: not utf-8 text"),
        ("a.csv", b"value,expected_score\n1,4\n", "the label '4' in 'expected_score' is not on"),
        ("a.parquet", b"not parquet", "not a readable Parquet file"),
        ("a.docx", b"", "must end in one of"),
    ],
)
def test_a_bad_file_is_refused_with_the_place_and_cause(project, name, content, message):
    run = project.run(f"data={project.write(name, content)}", "metrics=given")
    assert run.status == 2
    assert name in run.err
    assert message in run.err


def test_the_encoding_setting_reads_a_legacy_file(project):
    project.write("a.csv", b"id,value\ncaf\xe9,1\n")
    assert (
        project.run("data=a.csv", "data.encoding=cp1252", "metrics=given").scores.row_id[0]
        == "café"
    )


def test_half_an_emoji_costs_no_row(project):
    [row] = project.score("length", [{"response": "cut \ud83d"}])
    assert row.score == 5


def test_columns_map_for_the_dataset_or_for_one_metric(project):
    project.write("a.csv", "Bot Answer,response,draft\nabc,x,abcdefg\n")
    run = project.run(
        "data=a.csv",
        "metrics=length",
        "data.columns.response=Bot Answer",
        "metrics.draft_length={use:length,columns:{response:draft}}",
    )
    assert dict(zip(run.scores.metric, run.scores.score, strict=True)) == {
        "length": 3,
        "draft_length": 7,
    }


@pytest.mark.parametrize(
    ("condition", "kept"),
    [
        ("lang=en", "ac"),
        ("lang=[fr,de]", "bd"),
        ("lang.none_of=en", "bd"),
        ("value=20", "b"),
        ("value={min:20,max:30}", "bc"),
        ("live=true", "ab"),
    ],
)
def test_filters(project, condition, kept):
    project.write(
        "a.csv", "id,lang,value,live\na,en,10,TRUE\nb,fr,20.0,yes\nc,en,30,no\nd,de,40,\n"
    )
    run = project.run("data=a.csv", "metrics=given", f"data.filter.{condition}")
    assert "".join(run.scores.row_id) == kept


def test_a_filter_that_keeps_nothing_is_an_error(project):
    run = project.run_values([1, 2], "data.filter.value=3")
    assert run.status == 2
    assert "no row passes. The column holds '1', '2'" in run.err


def test_a_sample_depends_on_its_seed_and_not_on_row_order(project):
    rows = [{"id": n, "value": n} for n in range(50)]

    def sample(rows, *overrides):
        return {row.row_id for row in project.score("given", rows, *overrides)}

    ten = sample(rows, "data.sample=10")
    assert len(ten) == 10
    assert ten == sample(rows[::-1], "data.sample=10")
    assert ten != sample(rows, "data.sample=10", "data.seed=1")
    assert ten < sample(rows, "data.sample=20")


def test_the_cells_of_a_long_file_stay_with_their_rows(project):
    rows = [
        {"id": n, "value": n % 100, "kept": n % 7 == 0 and not 200 < n < 600} for n in range(900)
    ]
    rows[0]["note"], rows[889]["note"] = "x" * 600_000, [1]
    data = project.jsonl(rows)
    run = project.run(
        f"data={data}", "metrics=given", "data.filter.kept=true", "data.slices=[note]"
    )
    kept = [row for row in rows if row["kept"]]
    assert run.scores.score.tolist() == [row["value"] for row in kept]
    assert run.rows.row_id.tolist() == [str(row["id"]) for row in kept]
    assert run.rows.note.dropna().map(json.loads).tolist() == [rows[0]["note"], [1]]
    twice = project.run(f"data={project.jsonl([*rows, rows[700]])}", "metrics=given")
    assert "line 901: the id '700' is also on line 701" in twice.err


def test_derived_ids_follow_the_query_and_never_the_answer(project):
    def ids(*pairs):
        rows = [{"query": query, "response": response} for query, response in pairs]
        return [row.row_id for row in project.score("length", rows)]

    first = ids(("a", "x"), ("b", "x"), ("a", "x"))
    assert len(set(first)) == 3
    assert ids(("b", "new"), ("a", "other"), ("a", "words")) == [first[1], first[0], first[2]]


@pytest.mark.parametrize(
    ("scale", "cells"),
    [("0-1", "1;0,5;"), ("1-5", "5;3;n/a"), ("0-100", "100;50;"), ("yes/no", "Yes;0.5;")],
)
def test_labels_are_brought_to_one_scale(project, scale, cells):
    project.write("a.csv", "value;human\n" + "".join(f"1;{cell}\n" for cell in cells.split(";")))
    run = project.run(
        "data=a.csv", "metrics=given", "data.labels.given=human", f"data.label_scale={scale}"
    )
    assert run.rows["label.given"].fillna(-1).tolist() == [1, 0.5, -1]


def test_expected_score_labels_one_metric_and_is_never_guessed_among_several(project):
    data = f"data={project.jsonl([{'value': 1, 'expected_score': 1}])}"
    assert project.run(data, "metrics=given").result["distribution"]["agreement"]["count"] == 1
    both = project.run(data, "metrics=[given,harm]")
    assert [r["distribution"]["agreement"] for r in both.summary["results"]] == [None, None]
    assert "expected_score in data is unused" in both.err


def test_a_row_that_holds_a_column_name_is_not_taken_for_the_header(project):
    project.write("plugin.py", "def anything(row): return 1")
    project.write("a.csv", "prompt,output,kind\nq1,a1,image\nq2,a2,text\nq3,a3,image\n")
    assert project.run("data=a.csv", "metrics=anything").result["rows"] == 3


def test_a_blank_input_is_not_applicable_unless_the_metric_accepts_none(project):
    project.write(
        "plugin.py", "def strict(a): return 1\ndef lenient(a: str | None): return a is None"
    )
    rows = project.score("[strict,lenient]", [{"a": " "}])
    assert [row.status for row in rows] == ["not_applicable", "scored"]
    assert rows[1].score == 100


@pytest.mark.parametrize("title", ["Results\n", "Results, March\n", "Results,\n\n"])
@pytest.mark.parametrize(
    "table", ["value\n1\n3\n", "id,value\na,1\nb,3\n", "value;note\n1;a\n3;b\n"]
)
def test_a_title_above_a_narrow_table_is_skipped(project, title, table):
    run = project.run(f"data={project.write('a.csv', title + table)}", "metrics=given")
    assert run.scores.score.tolist() == [1, 3]


@pytest.mark.parametrize("table", ["kind\nimage\ntext\n", "prompt,kind\nq1,text\nq2,image\n"])
def test_the_header_of_a_narrow_table_is_not_taken_for_a_title(project, table):
    project.write("plugin.py", "def anything(row): return 1")
    run = project.run(f"data={project.write('a.csv', table)}", "metrics=anything")
    assert run.result["rows"] == 2


@pytest.mark.parametrize(
    ("others", "overrides", "seen"),
    [
        ({}, [], [None, "gold"]),
        ({"response": "said"}, [], ["said", "gold"]),
        ({"response": "said", "reference": "own"}, [], ["said", "own"]),
        ({"expected_score": 1}, [], ["gold", None]),
        ({"expected_score": 1, "response": "said"}, [], ["said", "gold"]),
        ({"expected_score": 1, "a": "said"}, ["data.columns.response=a"], ["said", "gold"]),
        ({}, ["data.columns.response=expected_response"], ["gold", None]),
    ],
)
def test_expected_response_is_the_reference_unless_it_is_what_was_labelled(
    project, others, overrides, seen
):
    project.write(
        "plugin.py",
        "def echo(row): return {'score': 1, 'seen': [row.get('response'), row.get('reference')]}",
    )
    [row] = project.score("echo", [{"expected_response": "gold", **others}], *overrides)
    assert row.result["seen"] == seen


def test_slice_columns_are_kept_and_must_exist(project):
    data = project.jsonl([{"value": 1, "Ticket Language": "fr", "notes": "private"}])
    words = [f"data={data}", "metrics=given"]
    kept = project.run(*words, "data.slices=[ticket_language]")
    assert kept.rows.ticket_language.tolist() == ["fr"]
    assert "notes" not in kept.rows
    assert "Did you mean 'notes'?" in project.run(*words, "data.slices=[note]").err
