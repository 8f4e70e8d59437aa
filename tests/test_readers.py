"""The same table gives the same rows however it was saved, and a bad file says what is wrong."""

import csv
import datetime
import gzip
import hashlib
import io
import json
import random
import zipfile
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from pydantic import TypeAdapter

from evalflow import Context, InputError
from evalflow.datasets import DatasetSettings, load_dataset
from evalflow.datasets.readers import limits

COLUMNS = ["id", "query", "response", "context"]
PIECES = [
    *["NA", "null", "007", "1e5", "1,5", "TRUE", "2024-01-02", "#1", "${x}", "response", "[1]"],
    *['"', "'", ",", ";", "|", "\t", "\n", "\\", " ", "{", "]", "é", "好", "😀", "\u2028", "sep=;"],
]


def table(seed):
    draw = random.Random(seed)

    def text():
        return "".join(draw.choices(PIECES, k=draw.randint(1, 5))).strip() or "NA"

    def row(row_id):
        chunks = [text() for _ in range(draw.randint(1, 3))]
        return dict(
            zip(COLUMNS, [row_id, text(), draw.choice([text(), None]), chunks], strict=True)
        )

    return list(map(row, draw.sample(["007", "7", "1e5", "NA", "null", "é"], draw.randint(1, 6))))


def grid(rows, draw):
    """Lay the rows out as a person might."""
    names = draw.sample(COLUMNS, len(COLUMNS))
    spell, listed = draw.choice([str, str.upper, " {} ".format]), draw.choice([json.dumps, repr])
    lines = draw.choice([[], [[]], [["Results"], []], [["Export", "March"], ["by Ana"]]])
    lines.append(list(map(spell, names)))
    for row in rows:
        lines.append([listed(row[name]) if name == "context" else row[name] for name in names])
        lines += draw.choice([[], [], [[]], [[None] * 4]])
    return lines


def delimited(rows, draw):
    delimiter, end = draw.choice(",;\t|"), draw.choice(["\n", "\r\n"])
    out = io.StringIO()
    out.write(draw.choice(["", "\ufeff"]) + draw.choice(["", "", f"sep={delimiter}\n"]))
    quoting = draw.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    csv.writer(out, delimiter=delimiter, lineterminator="\n", quoting=quoting).writerows(
        grid(rows, draw)
    )
    return out.getvalue().replace("\n", end).encode()


def workbook(**sheets):
    book, out = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, lines in sheets.items():
        sheet = book.create_sheet(name)
        for line in lines:
            sheet.append(line)
    book.save(out)
    return out.getvalue()


def excel(rows, draw):
    margin = [None] * draw.randint(0, 2)
    return workbook(Notes=[["Read me"]], Rows=[margin + line for line in grid(rows, draw)])


def json_lines(rows, draw):
    ascii_only, end = draw.random() < 0.5, draw.choice(["\n", "\r\n", "\n\n"])
    lines = (json.dumps(row, ensure_ascii=ascii_only) for row in rows)
    return (draw.choice(["", "\ufeff"]) + end.join(lines)).encode()


def pandas_json(orient):
    return lambda rows, _: pd.DataFrame(rows).to_json(orient=orient).encode()


def plain_json(shape):
    return lambda rows, draw: json.dumps(shape(rows), indent=draw.choice([None, 2])).encode()


WRITERS = {
    "a.csv": delimited,
    "a.tsv": delimited,
    "a.jsonl": json_lines,
    "lines.json": json_lines,
    "array.json": plain_json(list),
    "array.jsonl": plain_json(list),
    "wrapped.json": plain_json(lambda rows: {"version": 1, "examples": rows}),
    "lists.json": plain_json(lambda rows: {c: [row[c] for row in rows] for c in COLUMNS}),
    **{f"{way}.json": pandas_json(way) for way in ("columns", "index", "split", "table")},
    "a.parquet": lambda rows, _: pd.DataFrame(rows).to_parquet(row_group_size=2),
    "a.xlsx": excel,
}


@pytest.fixture
def load(tmp_path):
    def load(name, content=None, wanted=("query", "response"), **settings):
        if content is not None:
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        problems = []
        settings = DatasetSettings(path=tmp_path / name, **settings)
        dataset = load_dataset("data", settings, wanted, problems)
        if problems:
            raise InputError(*problems)
        return dataset

    return load


def chunks(cell):
    return [chunk.chunk_text for chunk in TypeAdapter(Context).validate_python(cell)]


@pytest.mark.parametrize("name", WRITERS)
def test_any_table_reads_back_the_same_from_every_format(load, name):
    for seed in range(60 if WRITERS[name] is delimited else 15):
        rows, draw = table(seed), random.Random(f"{name}{seed}")
        content = WRITERS[name](rows, draw)
        if draw.random() < 0.3:
            dataset = load(f"{name}.gz", gzip.compress(content))
        else:
            dataset = load(name, content)
        read = [
            {c: row[c] for c in COLUMNS} | {"context": chunks(row["context"])}
            for row in dataset.rows
        ]
        assert read == rows, seed
        assert dataset.ids == [row["id"] for row in rows]


def test_a_long_json_array_is_read_across_its_buffers(load):
    rows = [{"response": "é\\" * (n % 97), "n": [n, 1.5e-7, None, True]} for n in range(3000)]
    rows[1000]["response"] = "x" * 300_000
    text = json.dumps(rows, indent=1)
    assert list(load("a.json", text).rows) == rows
    line = text[: text.index(" 2999,")].count("\n") + 1
    with pytest.raises(InputError, match=f"line {line}, column 4: not valid JSON"):
        load("a.json", text.replace(" 2999,", " oops,"))


def test_ids_and_the_digest_are_those_of_the_first_release(load):
    content = b'{"query": "a  b"}\n{"query": null}\n{"query": "a b"}\n'
    dataset = load("a.jsonl", content)
    assert dataset.ids == ["c8687a08aa5d-1", "e3b0c44298fc-1", "c8687a08aa5d-2"]
    assert dataset.sha256 == hashlib.sha256(content).hexdigest()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", '{"a": 1}\n{"a": 1,}', "line 2, column 8: not valid JSON"),
        ("a.jsonl", '{"a": ' + "[" * 100_000, "line 1, column 1: .*nested too deeply"),
        ("a.jsonl", '{"a": ' + "1" * 5000 + "}", "a number is too long"),
        ("a.json", '[{"a": 1},\n {"a": }]', "line 2, column 8: not valid JSON"),
        ("a.json", '[{"a": 1}\n {"a": 2}]', "line 2, column 2: not valid JSON"),
        ("a.json", '[{"a": 1},', "line 1, column 11: not valid JSON"),
        ("a.json", '[{"a": 1}]]', "more after the array"),
        ("a.json", '[{"a": 1},\n"b"]', "line 2, column 1: each row must be an object"),
        ("a.json", '{"query": [1, 2], "response": [1]}', "query has 2, response has 1"),
        ("a.json", '{"train": [{"a": 1}], "test": [{"a": 1}], "v": 1}', "any of train, test"),
        ("a.json", '{"columns": ["a"], "data": [[1, 2]]}', "row 1: it must hold 1 cell"),
        *[("a.json", empty, "has no rows") for empty in ("", "[]", "{}", '{"data": [], "v": 1}')],
        ("a.json", '{"query": [], "response": []}', "has no rows"),
        ("a.csv", 'query,response\n"a,b",c\n"d\ne","f"g\n', "line 3, column 2: a quoted cell"),
        ("a.csv", "", "has no rows"),
        ("a.txt", "query\tresponse\na\tb".encode("utf-16"), "line 1.*data.encoding=utf-16"),
        ("a.csv", "query,response\na,b".encode("utf-16-le"), "data.encoding=utf-16"),
        ("a.csv", b"query\n" + b"a\n" * 9000 + b"\xe9", "line 9002, column 1: not utf-8"),
        ("a.csv.gz", b"query\na", "cannot be read: Not a gzipped file"),
        ("a.csv.gz", gzip.compress(b"query\na")[:-9], "cannot be read"),
        ("a.parquet", pd.DataFrame({"query": []}).to_parquet(), "has no rows"),
        ("a.xlsx", b"query\na", "not a readable Excel file"),
        ("a.xlsx", workbook(A=[["query"], ["a"]])[:900], "not a readable Excel file"),
        ("a.xlsx", workbook(A=[]), "has no rows"),
        ("a.xlsx", workbook(A=[["query"]]), "has no rows"),
        ("a.xlsx", workbook(A=[["id"], [1], [], [1]]), "sheet 'A', row 4: the id '1' is also on"),
        ("a.xlsx", workbook(A=[["id", "query"], [1, "=1+1"]]), "row 2, column B: the formula"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 40 else "",
)
def test_a_bad_file_is_refused(load, name, content, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        load(name, content)


def test_unicode_text_is_read_once_its_encoding_is_named(load):
    content = "query\tresponse\r\nOù?\t好\r\n".encode("utf-16")
    assert list(load("a.txt", content, encoding="utf-16").rows) == [
        {"query": "Où?", "response": "好"}
    ]


def test_a_repeated_header_or_a_code_fence_is_no_row(load):
    assert load("a.csv", "```\nid,query\na,1\nid,query\nb,2\n```").ids == ["a", "b"]


def rewritten(content, old, new):
    """Edit a workbook's XML, to write what openpyxl will not."""
    out = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as book, zipfile.ZipFile(out, "w") as copy:
        for name in book.namelist():
            copy.writestr(name, book.read(name).replace(old, new))
    return out.getvalue()


def test_a_workbook_from_excel_97_is_read(load):
    rows = load("a.xls", Path(__file__).with_name("legacy.xls").read_bytes()).rows
    assert [list(row.values()) for row in rows] == [
        ["007", "Grüße?", "NA"],
        [7, "Two\nlines", 0.5],
        ["1e5", "When?", "2024-01-02"],
    ]


@pytest.mark.parametrize(
    "top",
    [
        "Export of 3 March, by Ana, for the team\nn,query,response",
        "Date:,today\nOwner:,me\n\nn,query,response",
        '"Best answers\nn,query,response',
        '"Ticket\nnumber",query,response',
    ],
)
def test_the_header_is_found_under_wide_titles_and_with_wrapped_names(load, top):
    [row] = load("a.csv", f'{top}\n1,question,"answer"\n').rows
    assert list(row.values()) == ["1", "question", "answer"]
    assert list(row) in (["n", "query", "response"], ["ticket_number", "query", "response"])


def test_a_row_with_cells_missing_is_noted(load):
    [note] = load("a.csv", "query,response,\na,b\nc,first line\nsecond line\n").notes_on([])
    assert "a.csv, line 4 has fewer cells than the header" in note


def test_excel_cells_read_as_they_are_shown(load):
    noon = datetime.datetime(2024, 1, 2, 12, 30)
    cells = [7, "007", 0.1 + 0.2, True, noon.date(), noon, noon.time(), "#DIV/0!", "=1+1"]
    content = workbook(A=[["id", "response"], *enumerate(cells)])
    dataset = load("a.xlsx", rewritten(content, b"1+1</f><v />", b"1+1</f><v>2</v>"))
    assert dataset.ids == list("012345678")
    assert dataset.texts("response") == [
        *["7", "007", "0.3", "TRUE", "2024-01-02", "2024-01-02 12:30:00", "12:30:00", "", "2"]
    ]


def test_a_cell_merged_over_rows_is_in_each(load):
    lines = [[], [None, "Title"], [None, "query", "context"]]
    lines += [[None, "a", "shared"], [None, "b"], [None, "c"]]
    book, out = openpyxl.load_workbook(io.BytesIO(workbook(A=lines))), io.BytesIO()
    book.active.merge_cells("B2:C2")
    book.active.merge_cells("C4:C5")
    book.save(out)
    assert load("a.xlsx", out.getvalue()).texts("context") == ["shared", "shared", ""]


def test_the_sheet_is_asked_for_when_two_could_be_meant(load):
    content = workbook(May=[["query"], ["a"]], June=[["query"], ["b"]], Notes=[["Read me"]])
    with pytest.raises(InputError, match=r"rows: 'May', 'June'\? Say with data.sheet=NAME"):
        load("a.xlsx", content)
    assert load("a.xlsx", sheet="june").texts("query") == ["b"]
    with pytest.raises(InputError, match=r"no sheet 'Jun'. Did you mean 'June'"):
        load("a.xlsx", sheet="Jun")


def test_a_glob_is_one_dataset(load, tmp_path):
    (tmp_path / "x [1]/deep").mkdir(parents=True)
    load("x [1]/deep/part-3.jsonl", '{"id": "c", "query": "3"}')
    load("x [1]/part-1.csv", "id,query\na,1\n")
    (tmp_path / "x [1]/part-2.csv").touch()
    both = load("x [1]/**/part-*")
    assert (both.ids, both.texts("query")) == (["c", "a"], ["3", "1"])
    load("x [1]/part-2.csv", "id\nb\n")
    assert load("x [1]/**/part-*").sha256 != both.sha256
    [note] = load("x [1]/part-[12].csv").notes_on(["query"])
    assert "part-2.csv has no column 'query'" in note
    load("x [1]/part-2.csv", "id\na\n")
    with pytest.raises(InputError, match=r"part-2.csv, line 2: .* also on .*part-1.csv, line 2"):
        load("x [1]/*.csv")
    with pytest.raises(InputError, match="no file matches"):
        load("x [1]/*.tsv")
    with pytest.raises(InputError, match="is a folder"):
        load("x [1]")


@pytest.mark.parametrize(
    "name", ["my data, März [1]/l'été (final), v2.csv", "[a].csv", "a=b ${c}.csv", "été [2]/*.csv"]
)
def test_a_path_may_hold_anything(project, name):
    project.write(name.replace("*", "a"), "value\n3\n")
    run = project.run(f"data={name}", "metrics=given")
    assert run.scores.score.tolist() == [3]


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl", "array.json", "a.parquet", "a.xlsx"])
def test_a_cell_or_row_over_its_limit_is_refused(load, monkeypatch, name):
    monkeypatch.setattr(limits, "CELL", 1000)
    monkeypatch.setattr(limits, "ROW", 2500)

    def saved(*sizes):
        row = dict(zip(COLUMNS, ["x" * size for size in sizes], strict=True))
        return WRITERS[name]([row], random.Random(0))

    assert load(name, saved(1, 1, 1000, 1)).texts("response") == ["x" * 1000]
    with pytest.raises(InputError, match="column 'response': the cell has 1,001 characters"):
        load(name, saved(1, 1, 1001, 1))
    with pytest.raises(InputError, match=r"(line|row) \d.*: the row is over the limit"):
        load(name, saved(900, 900, 900, 900))


def test_a_quote_left_open_in_a_huge_file_is_refused_at_its_cell(load):
    with pytest.raises(InputError, match=r"line 2, column 2: .*quote.* not closed"):
        load("a.csv", 'id,query\na,"b\n' + ("x" * 999 + "\n") * 10_100)


def test_a_file_that_unpacks_hugely_is_refused(load):
    with pytest.raises(InputError, match="unpacks to over 250 MB"):
        load("a.jsonl.gz", gzip.compress(b"\n" * 10**6) * 300)


def test_a_stray_cell_in_a_sheets_far_corner_is_refused(load):
    content = workbook(A=[["query"], ["a", "stray"]])
    with pytest.raises(InputError, match="reaches column XFD and row 1048576"):
        load("a.xlsx", rewritten(content, b'r="B2"', b'r="XFD1048576"'))


def test_a_cell_is_never_run(load):
    cell = "['a', __import__('pathlib').Path('ran').touch()]"
    [row] = load("a.csv", f'inputs,context\n"{{1: {cell}}}","{cell}"\n').rows
    assert chunks(row["context"]) == [cell]
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("plain, with a comma", ["plain, with a comma"]),
        ("[1] A citation", ["[1] A citation"]),
        ('["cut short', ['["cut short']),
        ("['a' 'b'\n 'c']", ["a", "b", "c"]),
        ("['it\\'s', \"a\\nb\",]", ["it's", "a\nb"]),
        ("[None, 'a']", ["a"]),
        ("[{'text': '} {'}\n {'text': 'b'}]", ["} {", "b"]),
        ('[{"page_content": "a", "metadata": {}}]', ["a"]),
        ('["cut \\ud83d"]', ["cut ?"]),
        ("[]", []),
    ],
)
def test_a_context_in_a_cell(cell, expected):
    assert chunks(cell) == expected


def test_a_numbered_chunk_never_takes_anothers_id():
    given = ["a", {"id": 1, "text": "b"}, "c", {"id": 5, "text": "d"}]
    assert [c.chunk_id for c in TypeAdapter(Context).validate_python(given)] == ["6", "1", "3", "5"]


def test_rows_that_share_a_context_are_a_group(load):
    text = "id,context,user\na,x,1\nb,,1\nc,['x'],\nd,,\ne,[],2\nf,[],2\n"
    assert load("a.csv", text).groups == list("abadef")
    assert load("a.csv", group="User").groups == list("aacdee")
    assert load("a.csv", group="id").groups is None
    assert load("a.csv", filter={"id": ["b", "c"]}).groups is None
    mostly = "id,context\na,x\nb,x\nc,x\nd,y\ne,y\n"
    assert load("b.csv", mostly).groups == list("abcdd")
    assert load("b.csv", group="context").groups == list("aaadd")
    with pytest.raises(InputError, match=r"group: .* Did you mean 'user'"):
        load("a.csv", group="users")


NUMERIC = """
    def echo(response: str, value: float | None):
        return {"score": 1, "seen": [response, value]}
"""


@pytest.mark.parametrize(
    ("cells", "overrides", "numbers"),
    [
        (["0,5", "1,234", "-2"], [], [0.5, 1.234, -2]),
        (["1,234"], [], [1.234]),
        (["1.234,5", "1\xa0234,5", "1,5E-03"], [], [1234.5, 1234.5, 0.0015]),
        (["0.5", "1.234", "1,234.5"], [], [0.5, 1.234, 1234.5]),
        (["0,5", "1.234"], ["data.decimal=comma"], [0.5, 1234]),
        (["1,234"], ["data.decimal=point"], [1234]),
        (["0,5", "1,5", "2,5"], ["data.filter.value.min=1.5"], [1.5, 2.5]),
        (["0,5", "1,5"], ["data.filter.value=0.5"], [0.5]),
    ],
)
def test_decimal_commas_are_numbers_only_where_one_is_read(project, cells, overrides, numbers):
    project.write("plugin.py", NUMERIC)
    project.write("a.csv", "response;value\n" + "".join(f"1,5;{cell}\n" for cell in cells))
    results = project.run("data=a.csv", "metrics=echo", *overrides).scores.result
    assert [json.loads(result)["seen"] for result in results] == [["1,5", n] for n in numbers]


@pytest.mark.parametrize(
    "text", ["response;value\na;0,5\nb;1.234\n", 'response,value\na,5\nb,"1,234"\n']
)
def test_a_number_that_could_be_thousands_is_asked_about(project, text):
    project.write("plugin.py", NUMERIC)
    run = project.run(f"data={project.write('a.csv', text)}", "metrics=echo")
    assert run.status == 2
    assert "line 3, column 'value': '1" in run.err
    assert "datasets.a.decimal" in run.err
