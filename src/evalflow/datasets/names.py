"""Find our inputs under the names that Ragas, DeepEval, TruLens and MLflow give them."""

from collections.abc import Collection, Iterable, Set
from dataclasses import dataclass, field

from evalflow.datasets.forms import converter, with_ids
from evalflow.datasets.nesting import NESTS
from evalflow.datasets.readers import Expected
from evalflow.datasets.row import column_key
from evalflow.datasets.rows import Converter
from evalflow.datasets.settings import DEFAULT_LABEL_COLUMN

_EXPECTED_RESPONSE = "expected_response"
_EXPECTED_IDS, _RETRIEVED_IDS = "expected_chunk_ids", "retrieved_context_ids"
_OTHER_NAMES = {
    "query": ("user_input", "question", "input", "main_input", "inputs", "request"),
    "response": ("answer", "actual_output", "output", "main_output", "outputs", "predictions"),
    "context": ("retrieved_contexts", "contexts", "retrieval_context", "retrieved_context"),
    "reference": ("ground_truth", "ground_truths", "expected_output", "targets"),
    _EXPECTED_IDS: ("reference_context_ids",),
}
# Where in MLflow's objects an input may be, and what else it is called there.
_NESTED = {
    "query": (("inputs", "request"), ("messages", "prompt")),
    "response": (("outputs",), ("messages", "choices", "content", "text", "result")),
    "reference": (("expectations",), (_EXPECTED_RESPONSE, "expected_answer", "answer", "response")),
}
_USUAL = {"id", "text", _EXPECTED_RESPONSE, *_OTHER_NAMES}


@dataclass
class Naming:
    """Which of a file's columns each of our names stands for."""

    sources: dict[str, str]
    # An input, to the columns that it could be. It is read from none until the user chooses.
    undecided: dict[str, list[str]] = field(default_factory=dict)
    # An input with a column of its own name, to the others that could have been meant.
    passed_over: dict[str, list[str]] = field(default_factory=dict)
    # What brings an input's cells to our form, where the file's is another.
    converters: dict[str, Converter] = field(default_factory=dict)


def expected_names(wanted: Iterable[str]) -> Expected:
    def with_others(names: Set[str]) -> set[str]:
        return {*names, *(other for name in names for other in _OTHER_NAMES.get(name, ()))}

    keys = set(map(column_key, wanted))
    return Expected(with_others(keys), with_others(keys | _USUAL))


def find_names(
    columns: Collection[str],
    filled: Set[str],
    mapping: dict[str, str],
    wanted: Collection[str],
    has_target: bool,
) -> Naming:
    """Add to the user's `mapping` each input that one column alone could be."""
    naming = Naming(dict(mapping))
    present = dict.fromkeys([*columns, *mapping])
    free = [name for name in present if name not in mapping.values()]
    # In a golden set, the expected response is the text that people scored.
    is_golden = DEFAULT_LABEL_COLUMN in present and "response" not in present and not has_target
    for ours in dict.fromkeys([*_OTHER_NAMES, *map(column_key, wanted)]):
        if ours in mapping or (ours == "response" and has_target):
            continue
        found = _candidates(ours, free)
        if ours == ("response" if is_golden else "reference") and _EXPECTED_RESPONSE in free:
            found.append(_EXPECTED_RESPONSE)
        found = [mapping.get(name, name) for name in found]
        # DeepEval has a `context` too, which is the ideal one and not what was retrieved.
        if ours in present and ours != "context":
            if others := [name for name in found if name in filled]:
                naming.passed_over[ours] = others
            continue
        found = [ours, *found] if ours in present else found
        # Exports hold every field of the tool, filled or not.
        found = [name for name in found if name in filled] or [
            name for name in found if not any(c.startswith(f"{name}.") for c in columns)
        ][:1]
        if len(found) > 1:
            naming.undecided[ours] = found
        elif found and found != [ours]:
            naming.sources[ours] = found[0]
    for ours, theirs in naming.sources.items():
        if convert := converter(ours, theirs):
            naming.converters[ours] = convert
    if _EXPECTED_IDS in wanted and _RETRIEVED_IDS in filled:
        naming.sources.setdefault("context", "context")
        naming.converters["context"] = Converter(with_ids, beside=(_RETRIEVED_IDS,))
    return naming


def _candidates(ours: str, columns: list[str]) -> list[str]:
    others = _OTHER_NAMES.get(ours, ())
    nests, inner_names = _NESTED.get(ours, (NESTS, ()))
    # Without underscores, since DeepEval also writes `actualOutput`.
    found = [name for name in columns if name.replace("_", "") in _run_together(others)]
    nested = {n: n.partition(".")[2] for n in columns if n.startswith(_prefixes(nests))}
    named = [name for name, key in nested.items() if key in (ours, *others, *inner_names)]
    if not named and ours in ("query", "response") and len(nested) == 1:
        # All that an application takes or gives, whatever it calls it.
        named = [n for n, key in nested.items() if key not in ("context", *_OTHER_NAMES["context"])]
    return found + named


def _run_together(names: Iterable[str]) -> list[str]:
    return [name.replace("_", "") for name in names]


def _prefixes(nests: Iterable[str]) -> tuple[str, ...]:
    return tuple(f"{nest}." for nest in nests)
