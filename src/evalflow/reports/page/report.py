"""`report.html`: one file that needs nothing else and requests nothing."""

from collections.abc import Iterator

from evalflow.analysis import Summary
from evalflow.privacy import MASK, Private
from evalflow.reports import agreement
from evalflow.reports.page import phrases, ranking
from evalflow.reports.page.rows import Rows
from evalflow.reports.page.templates import stream


def report_html(view: Private, summary: Summary, sub_scores: ranking.SubScores) -> Iterator[str]:
    """Yield the page in pieces, so that the rows are never all in memory."""
    return stream(
        "page/report.html",
        summary=view.summary,
        rows=Rows(view, summary, sub_scores),
        mask=MASK * view.hides,
        agreement=agreement,
        limits=ranking,
        phrases=phrases,
    )
