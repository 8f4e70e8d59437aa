"""`junit.xml`: a suite for each dataset and a case for each gate, for CI systems to show."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from evalflow.analysis import MetricSummary, Summary
from evalflow.analysis.thresholds import Gate
from evalflow.analysis.words import BLANK
from evalflow.reports.wording import error_rate, gate_verdict, printable

_COUNTS = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
_FAULTS = {"failed": "failure", "inconclusive": "skipped"}


def junit_xml(summary: Summary) -> bytes:
    root = Element("testsuites", name=printable(summary.name))
    for dataset in summary.provenance.datasets:
        suite = SubElement(root, "testsuite", name=dataset)
        for result in summary.results:
            if result.dataset == dataset:
                suite.extend(_cases(result, summary))
    for element in [root, *root]:
        for count, tag in _COUNTS.items():
            element.set(count, str(len(element.findall(f".//{tag}"))))
    root.set("time", f"{(summary.finished - summary.started).total_seconds():.3f}")
    indent(root)
    document: bytes = tostring(root, "utf-8", xml_declaration=True)
    return document


def _cases(result: MetricSummary, summary: Summary) -> Iterator[Element]:
    def case(name: str, rule: str, message: str, fault: str | None) -> Element:
        made = Element("testcase", classname=result.dataset, name=printable(f"{name} {rule}"))
        attributes = {"message": printable(message)} if fault else {}
        SubElement(made, fault or "system-out", attributes).text = printable(message)
        return made

    fault = "error" if result.too_many_errors else None
    yield case(result.metric, "max_error_rate", error_rate(result, summary), fault)
    for name, scores in result.named_scores():
        for gate in scores.gates:
            yield case(name, _rule(gate), gate.message, _FAULTS.get(gate_verdict(gate)))


def _rule(gate: Gate) -> str:
    """CI systems follow a case from run to run by its name, so each slice has its own."""
    if gate.slice is None:
        return gate.rule
    column, value = gate.slice
    where = f"{column}: other values" if value is None else f"{column}={value or BLANK}"
    return f"{gate.rule} [{where}]"
