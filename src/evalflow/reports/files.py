"""Make a run folder's reports from its record."""

from collections.abc import Mapping

from evalflow.analysis import Floats, Summary
from evalflow.reports.junit import junit_xml
from evalflow.store import RunFolder


def write_reports(
    folder: RunFolder,
    summary: Summary,
    sub_scores: Mapping[tuple[str, str], Mapping[str, Floats]] | None = None,
) -> None:
    """`sub_scores` has the rows' by dataset and metric: only a metric can read its own results."""
    # These import pandas and Jinja, which a run does not need to start.
    from evalflow.privacy import Private
    from evalflow.reports.page import render
    from evalflow.reports.page.report import report_html

    view = Private(folder, summary)
    folder.write(folder.JUNIT, junit_xml(view.summary))
    for result in view.summary.results:
        if result.distribution:
            plot = render("page/plot.svg", result=result)
            folder.write(folder.plot_name(result.dataset, result.metric), plot)
    folder.write(folder.REPORT, report_html(view, summary, sub_scores or {}))
