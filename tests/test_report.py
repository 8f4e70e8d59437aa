"""`report.html`, as a reader meets it in a browser."""

import gzip
import os
import re
from base64 import b64decode
from pathlib import Path
from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect
from server import chat

pytest_plugins = ["browser"]

MARKUP = '</script><img src="x" onerror="alert(1)"><!-- {{ 7 * 7 }}'
EMAIL = "ann.lee@example.com"
TICKETS = [
    {"id": "t1", "value": 90, "response": "Fine (really).", "language": "en"},
    {"id": "t2", "value": 10, "response": MARKUP, "language": MARKUP},
    {"id": "t10", "value": "raise", "response": "Es geht", "language": "de"},
    {"id": "t4", "value": 45, "response": "x" * 60, "language": "en"},
    {"id": MARKUP, "value": "skip", "response": "Grüße " * 9, "language": "de"},
]
RECIPE = """
    datasets:
      tickets: {path: data.jsonl, slices: [language]}
      other: {path: other.jsonl}
    metrics: [given, length, harm]
    thresholds:
      given: {datasets: {tickets: {min_mean: 60, min_coverage: 0.5}}}
      harm.part: {max: 40, min_coverage: 0.5}
    max_error_rate: 0.5
"""


@pytest.fixture
def tickets(project):
    project.jsonl(TICKETS)
    project.jsonl([{"id": "t1", "value": 55, "response": "y" * 70}], "other.jsonl")
    run = project.run(f"recipe={project.write('tickets.yaml', RECIPE)}")
    assert run.status == 1, run.err
    return run.folder / "report.html"


def listed(page):
    expect(page.locator("#table")).to_have_attribute("aria-busy", "false", timeout=60_000)
    return page.locator(".line button").all_text_contents()


def opened(page, row_id):
    listed(page)
    page.get_by_role("button", name=row_id, exact=True).first.click()
    detail = page.locator(".detail").last
    detail.wait_for()
    return detail


def unpacked(report):
    """All that the file holds, for whoever reads its source."""
    page = report.read_text("utf-8")
    parts = re.findall(r'data-first="\d+">([^<]*)', page)
    return page + "".join(gzip.decompress(b64decode(p)).decode(errors="replace") for p in parts)


def test_rows_sort_filter_and_search(tickets, visit):
    page = visit(tickets)
    # The error misses both gates that failed, and the next three rows one each.
    assert listed(page) == ["t10", "t2", "t4", "t1", "t1", MARKUP]

    def choose(label, value):
        page.get_by_role("combobox", name=label).select_option(label=value)
        return listed(page)

    def sort(heading):
        page.locator("#table th").get_by_role("button", name=re.compile(f"^{heading}")).click()
        return listed(page)

    def search(words):
        page.get_by_role("searchbox").fill(words)
        return listed(page)

    assert choose("Dataset", "other") == ["t1"]
    choose("Dataset", "tickets")
    assert sort("given") == ["t2", "t4", "t1", "t10", MARKUP]
    assert sort("given") == ["t1", "t4", "t2", "t10", MARKUP]
    assert sort("row") == [MARKUP, "t1", "t2", "t4", "t10"]
    assert choose("Status", "Error") == ["t10"]
    assert choose("Status", "Not applicable") == [MARKUP]
    choose("Status", "Failing")
    assert choose("Metric", "harm.part") == ["t1", "t10"]
    assert choose("Status", "Passing") == ["t4", "t2"]
    assert choose("language", "en") == ["t4"]

    page.get_by_role("button", name="Reset").click()
    assert search("GRÜßE") == [MARKUP]
    assert search("(really") == ["t1"]
    assert search("fell over") == ["t10"]
    assert search(".*") == []
    expect(page.locator("output")).to_have_text("No row matches.")

    page.locator(".slices").get_by_role("link", name="de", exact=True).first.click()
    assert listed(page) == ["t10", MARKUP]
    page.get_by_label("Verdict").get_by_role("link", name="See the rows").first.click()
    assert listed(page) == ["t2", "t4", "t1", "t10", MARKUP]

    page.get_by_role("button", name="t2", exact=True).press("Enter")
    expect(page.locator(".detail .passage", has_text="onerror")).to_have_text([MARKUP] * 2)
    expect(opened(page, "t10")).to_contain_text("the judge fell over")
    assert page.locator("img").count() == 0


def test_it_reads_in_the_dark_on_a_phone_and_without_scripts(tickets, visit):
    def brightness(page, selector, style):
        colour = page.locator(selector).first.evaluate(f"node => getComputedStyle(node).{style}")
        return sum(map(int, re.findall(r"\d+", colour))) / 3

    dark = visit(tickets, color_scheme="dark", viewport={"width": 360, "height": 700})
    opened(dark, "t2")
    assert dark.evaluate("document.documentElement.scrollWidth") == 360
    assert brightness(dark, ".chart", "backgroundColor") < 50 < brightness(dark, ".title", "fill")
    dark.emulate_media(media="print")
    assert brightness(dark, "body", "backgroundColor") == 255
    expect(dark.get_by_role("search")).to_be_hidden()

    plain = visit(tickets, java_script_enabled=False)
    verdict = plain.get_by_label("Verdict").inner_text()
    assert verdict.startswith("Failed: 2 of")
    assert "given on tickets: the mean score is 36.2; it must be at least 60" in verdict
    assert "harm.part on tickets: 50% of rows score 40 or less; all must" in verdict
    text = plain.locator("main").inner_text()
    assert "The number in the row, or the ending that it names. From 0 to 100; higher" in text
    assert "needs JavaScript" in text
    expect(plain.get_by_role("search")).to_be_hidden()


def test_unsupported_claims_are_marked_in_place(project, server, visit):
    # Each emoji is one code point, and two UTF-16 units.
    response = "🚲🚲🚲 We open at nine. 🚲 Tea is free, and so is cake. We close at noon."
    rulings = [
        ("We open at nine", "We open at nine", "supported"),
        ("Tea is free", "Tea is free", "unsupported"),
        ("close at noon", "The shop closes at noon.", "contradicted"),
    ]
    claims = [{"quote": q, "claim": c, "chunk": "chunk_1", "verdict": v} for q, c, v in rulings]
    server.handler = lambda _: chat({"explanation": "Two are <b>wrong</b>.", "claims": claims})
    rows = [{"id": "a", "query": "When?", "Reply": response, "context": "['9 to 5.', 'Tea']"}]
    run = project.run(
        f"data={project.jsonl(rows)}",
        "metrics=faithfulness",
        "metrics.faithfulness.columns.response=Reply",
        *("judge=openai", f"judge.base_url={server.url}", "judge.model=m"),
    )
    assert run.status == 0, run.err
    detail = opened(visit(run.folder / "report.html"), "a")
    marks = [
        (mark.get_attribute("title"), mark.inner_text()) for mark in detail.locator("mark").all()
    ]
    assert marks == [("not in the context", "Tea is free"), ("contradicted", "We close at noon.")]
    expect(detail.locator("dd li")).to_contain_text(["19 to 5.", "2Tea"])  # Numbered passages.
    for text in (response, "The shop closes at noon.", "Two are <b>wrong</b>."):
        expect(detail).to_contain_text(text)


def test_a_context_with_half_an_emoji_is_still_reported(project):
    plugin = project.write("own.py", "def own(context): return 1")
    data = project.jsonl([{"context": r"['cut \ud83d', {(1, 2): 3}]"}])
    run = project.run(f"data={data}", f"plugins={plugin}", "metrics=own")
    assert "cut ?" in unpacked(run.folder / "report.html")


def test_personal_information_is_masked_and_row_text_can_be_left_out(project, visit):
    rows = [
        {"id": "a", "response": f"Write to {EMAIL} today", "value": 1},
        {"id": EMAIL, "response": "Nothing personal", "value": f"ask {EMAIL}"},
    ]
    settings = [f"data={project.jsonl(rows)}", "metrics=[pii,given]", "max_error_rate=1"]
    settings.append("metrics.pii.categories=[email]")
    masked = project.run(*settings).folder / "report.html"
    bare = project.run(*settings, "row_text=false").folder / "report.html"
    assert "Nothing personal" in unpacked(masked)
    assert EMAIL not in unpacked(masked)
    assert not re.search(f"{EMAIL}|Write to|Nothing personal|ask ", unpacked(bare))

    expect(opened(visit(masked), "a")).to_contain_text(f"Write to {'█' * len(EMAIL)} today")
    expect(opened(visit(bare), "a")).to_contain_text("withheld")


@pytest.mark.parametrize(("limit", "size"), [("MOST_ROWS", 3), ("MOST_BYTES", 3_500)])
def test_past_a_limit_the_worst_rows_are_kept(project, monkeypatch, limit, size):
    monkeypatch.setattr(f"evalflow.reports.page.ranking.{limit}", size)
    values = [80, 5, 70, 20, 90, 10]
    rows = [{"value": n, "response": f"<{n}>".ljust(1000, ".")} for n in values]
    limits = ["metrics.length.per_letter=0.1"]
    run = project.run(f"data={project.jsonl(rows)}", "metrics=[given,length]", *limits)
    held = unpacked(run.folder / "report.html")
    assert "the worst 3 of 6 rows" in held
    assert re.findall(r"<(\d+)>\.", held) == ["5", "20", "10"]


def test_a_hundred_thousand_rows(project, visit):
    project.write("plugin.py", "def given(value, response):\n return float(value)")
    lines = (f"r{n},{n * 7919 % 100_003 / 1001},answer number {n}." for n in range(100_003))
    data = project.write("data.csv", "\n".join(["id,value,response", *lines]).encode())
    run = project.run(f"data={data}", "metrics=given", "cache=false")
    report = run.folder / "report.html"
    assert report.stat().st_size < 5_000_000
    ranked = run.scores.sort_values("score").row_id.tolist()

    page = visit(report)
    assert listed(page) == ranked[:25]
    expect(page.locator("#limit")).to_contain_text("the worst 100,000 of 100,003 rows")
    page.get_by_role("button", name="Next").click()
    assert listed(page) == ranked[25:50]
    page.get_by_role("button", name="given").dblclick()
    assert listed(page)[0] == ranked[99_999]
    page.get_by_role("searchbox").fill("number 99998.")
    assert listed(page) == ["r99998"]
    expect(opened(page, "r99998")).to_contain_text("answer number 99998.")
    assert page.locator("*").count() < 1_000


def test_each_plot_is_a_file_of_its_own(project):
    rows = [{"value": 10 * n, "expected_score": n / 10} for n in range(10)]
    run = project.run(f"data={project.jsonl(rows)}", "metrics=given")
    plot = ElementTree.parse(run.folder / "plots/data.given.svg")
    texts = {node.text for node in plot.findall(".//{*}text")}
    assert texts >= {"given on data", "mean 45.0", "pass mark 50", "perfect agreement"}
    assert len(plot.findall(".//{*}rect")) == 10


def test_metrics_with_no_spread_no_direction_or_no_scores(project, visit):
    project.write(
        "plugin.py",
        """
        import math, evalflow

        @evalflow.metric(direction="neither", range=(-math.inf, math.inf))
        def constant(value):
            return {"score": -3, "statements": [{"label": "Safe"}], "odd": [[None, 0, {}]]}

        def broken(value):
            raise RuntimeError("no luck")
        """,
    )
    rows = [{"id": "a", "value": [12345678901234567890, None], "year": 2026.0}]
    rows += [{"id": "b", "value": False, "year": True}, {"id": "c", "value": 0, "year": None}]
    run = project.run(
        f"data={project.jsonl(rows)}", "metrics=[constant,broken]", "data.slices=[year]"
    )
    page = visit(run.folder / "report.html")
    expect(page.get_by_label("Verdict")).to_contain_text("The commonest: RuntimeError: no luck")
    expect(opened(page, "a")).to_contain_text("12345678901234567890")
    for value, row_id in [("2026", "a"), ("True", "b"), ("(blank)", "c")]:
        page.get_by_role("link", name=value).first.click()
        assert listed(page) == [row_id]


def test_damaged_compiled_templates_are_compiled_again(project, tmp_path_factory):
    temporary = tmp_path_factory.mktemp("temporary")
    words = "run", f"data={project.jsonl([{'value': 1}])}", "plugins=plugin.py", "metrics=given"
    for out in ("first", "second"):
        variables = os.environ | {"TMPDIR": str(temporary)}
        done = project.process(*words, "tracking=none", f"out={out}", env=variables)
        assert done.returncode == 0, done.stderr
        assert "An evaluation of 1 row" in Path(out, "report.html").read_text("utf-8")
        kept = list(temporary.rglob("*.cache"))
        assert kept
        for file in kept:
            file.write_bytes(file.read_bytes()[:30])
