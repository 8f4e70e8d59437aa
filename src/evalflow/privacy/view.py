"""A finished run as others may see it."""

import json
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cache, cached_property, partial
from typing import TYPE_CHECKING, Any, Self

from pydantic import BaseModel

from evalflow.analysis import MetricSummary, Summary
from evalflow.analysis.summary import Reason
from evalflow.privacy.findings import Findings, Key, is_for_a_blank
from evalflow.privacy.mask import blotted
from evalflow.privacy.pseudonyms import pseudonym
from evalflow.store import GROUP, KEY, RunFolder
from evalflow.store.layout import Layout, data_name

if TYPE_CHECKING:
    import pandas as pd

NO_TEXT = "(withheld: row_text is false)"
UNCHECKED = "(withheld: the pii metric could not check this row)"

# Fields of a summary that tell rows or slices apart.
_NAMES = frozenset({"row_id", "first_row_id", "value", "slice"})
# Those that may quote a row.
_SENTENCES = frozenset({"notes", "message", "reason", "rule", "adaptations"})
# Settings that name things. A model may well have the name of a person, and say so.
_NAMING = re.compile(
    r"plugins|baseline|objective|recipe|data|datasets|metrics|judge|target"
    r"|tracking\.(uri|experiment)"
    r"|(metrics\.[^.]+\.)?(judge|target)\.(name|model|deployment|(base_)?url|function|prompt|system)"
    r"|(data|datasets\.[^.]+)\.(path|slices|group|(columns|labels)\..+)"
    r"|metrics\.[^.]+\.(use|judge|calibration|categories|columns\..+)"
)
_SHORTEST_NUMBER = 7


class Private:
    """What the pii metric found is masked wherever it occurs. The folder is never changed.

    A row's cells and results are withheld if that metric could not check it, or without `row_text`.
    """

    def __init__(self, folder: RunFolder, summary: Summary, found: Findings | None = None) -> None:
        self.folder, self.row_text, self._whole = folder, summary.row_text, summary
        self._found = Findings() if found is None else found
        self._found.gather(folder, summary)

    @classmethod
    def together(cls, runs: Iterable[tuple[RunFolder, Summary]]) -> list[Self]:
        """For runs shown side by side: what one of them hides, all do."""
        found = Findings()
        views = [cls(folder, summary, found) for folder, summary in runs]
        row_text = all(view.row_text for view in views)
        for view in views:
            view.row_text = row_text
        return views

    @property
    def hides(self) -> bool:
        """Whether it may differ from the folder."""
        return bool(self._found) or not self.row_text

    def withheld(self, dataset: str, row_id: str) -> str | None:
        """Say why a row's text is left out, if it is. The id is as the folder has it."""
        if not self.row_text:
            return NO_TEXT
        return UNCHECKED if row_id in self._found.unchecked.get(dataset, ()) else None

    def text(self, text: str) -> str:
        """Mask a text, keeping its length."""
        return self._found.mask(text)

    def name(self, name: str) -> str:
        """Return an id or a slice's value, or a pseudonym if it holds a finding."""
        return name if self.text(name) == name else pseudonym(name)

    def part(self, name: str) -> str:
        """Return a sub-score's name, which a plugin may have taken from a row."""
        return name if _is_field(name) else self.name(name)

    def setting(self, key: str, value: Any) -> Any:
        """Mask a recipe, or a value under its dotted key: a blocklist or a prompt may hold one."""
        if isinstance(value, dict):
            name = self.text if ".slices." in key else str
            return {
                name(str(inner)): self.setting(f"{key}.{inner}".removeprefix("."), value[inner])
                for inner in value
            }
        return value if _NAMING.fullmatch(key) else _masked(value, self.text)

    def path(self, path: str) -> str:
        """Mask the folder's path only if need be: it is named after the run."""
        return path if self.summary.name == self._whole.name else self.text(path)

    def read_table(self, name: str, columns: Sequence[str] | None = None) -> pd.DataFrame:
        import pandas as pd

        return pd.concat(self.batches(name, columns))

    def batches(
        self, name: str, columns: Sequence[str] | None = None, only: Collection[Key] | None = None
    ) -> Iterator[pd.DataFrame]:
        """Yield the folder's batches, or of each just the rows in `only`, under either id."""
        needed = [*KEY, "metric", "status"] if name == self.folder.SCORES else KEY
        layout, wanted = Layout(self.folder.schema(name)), set(only or ())
        renamed = any(row_id == pseudonym(row_id) for _, row_id in wanted)
        for batch in self.folder.batches(name, columns and [*columns, *needed]):
            if only is not None:
                keys = zip(batch["dataset"].tolist(), batch["row_id"].tolist(), strict=True)
                batch = batch.loc[
                    [k in wanted or (renamed and (k[0], pseudonym(k[1])) in wanted) for k in keys]
                ]
            if self.hides and len(batch):
                batch = self._hidden(batch.copy(), name, layout)
            yield batch[[column for column in batch if not columns or column in columns]]

    def _hidden(self, batch: pd.DataFrame, name: str, layout: Layout) -> pd.DataFrame:
        import pandas as pd

        keys = list(zip(batch["dataset"].tolist(), batch["row_id"].tolist(), strict=True))
        withheld = [self.withheld(*key) for key in keys]
        for column in batch.columns.difference(["dataset", "metric", "status"]):
            if not layout.is_text(column):
                continue
            cells = [cell if isinstance(cell, str) else None for cell in batch[column].tolist()]
            is_json = layout.is_json(column)
            if column in ("row_id", GROUP) or (name == self.folder.ROWS and self._slices(column)):
                rename = cache(self.name)
                shown = [cell and _renamed(cell, rename, is_json) for cell in cells]
            elif name == self.folder.ROWS:
                shown = self._cells(cells, keys, withheld, is_json)
            elif column == "result":
                shown = self._cells(cells, keys, withheld, is_json=True)
                for at, metric in enumerate(batch["metric"].tolist()):
                    if withheld[at] and self._whole.provenance.metrics[metric].calibration:
                        shown[at] = _figures(cells[at])
            else:
                ended = zip(batch["metric"].tolist(), batch["status"].tolist(), strict=True)
                shown = [
                    cell and self._reason(cell, *how, key)
                    for cell, how, key in zip(cells, ended, keys, strict=True)
                ]
            batch[column] = pd.Series(shown, batch.index, batch[column].dtype)
        return batch

    def _slices(self, column: str) -> bool:
        datasets = self._whole.provenance.datasets.values()
        return any(data_name(column) in dataset.slices for dataset in datasets)

    def _cells(
        self, cells: list[str | None], keys: list[Key], withheld: list[str | None], is_json: bool
    ) -> list[str | None]:
        @cache  # Rows often share a document, and results often repeat.
        def masked(cell: str, own: Key | None) -> str:
            mask = partial(self._found.masked, row=own)
            if (plain := mask(cell)) != cell or (own and is_json):
                return _rewritten(cell, mask) if is_json else plain
            return cell

        return [
            None if why else cell and masked(cell, key if key in self._found.fragments else None)
            for cell, key, why in zip(cells, keys, withheld, strict=True)
        ]

    def _reason(self, reason: str, metric: str, status: str, row: Key) -> str:
        # A built-in metric declines a row in words of its own. So does a target, with a blank.
        is_ours = self._whole.provenance.metrics[metric].origin == "evalflow"
        is_fixed = is_for_a_blank(reason) or not self._whole.target
        if status == "not_applicable" and is_ours and is_fixed:
            return self.text(reason)
        found = self._found
        return self.withheld(*row) or blotted(found.masked(reason, row), found.mask.pieces(reason))

    @cached_property
    def summary(self) -> Summary:
        if not self.hides:
            return self._whole
        results = [
            result.model_copy(update={"reasons": self._reasons(result)})
            for result in self._whole.results
        ]
        changes = {"results": results, "row_text": self.row_text, "masked": True}
        shown: Summary = self.fields(self._whole.model_copy(update=changes))
        return shown

    def _reasons(self, result: MetricSummary) -> list[Reason]:
        merged: dict[tuple[str, str], Reason] = {}
        for one in result.reasons:
            row = (result.dataset, one.first_row_id)
            reason = self._reason(one.reason, result.metric, one.status, row)
            first = one.model_copy(update={"reason": reason, "count": 0})
            merged.setdefault((one.status, reason), first).count += one.count
        return list(merged.values())

    def fields(self, value: Any, field: str = "") -> Any:
        """Return a copy of a summary, or of any such model, with its sentences and ids masked."""
        if isinstance(value, BaseModel):
            shown = value.model_copy(update={k: self.fields(inner, k) for k, inner in value})
            if _differs(shown) != _differs(value):  # A job is named after those settings.
                shown = shown.model_copy(update={"name": self.text(dict(value)["name"])})
            return shown
        if field == "differs":
            return {key: self.setting(key, inner) for key, inner in value.items()}
        if isinstance(value, dict):
            name = self.part if field == "sub_scores" else str
            return {name(key): self.fields(inner) for key, inner in value.items()}
        if isinstance(value, list | tuple):
            return type(value)(self.fields(inner, field) for inner in value)
        if isinstance(value, str) and field in _NAMES | _SENTENCES:
            return self.name(value) if field in _NAMES else self.text(value)
        return value


def _differs(model: BaseModel) -> object:
    return getattr(getattr(model, "sweep", model), "differs", None)


def _renamed(cell: str, name: Callable[[str], str], is_json: bool) -> str:
    if not is_json or name(cell) == cell:
        return name(cell)
    value = json.loads(cell)
    return json.dumps(pseudonym(value if isinstance(value, str) else cell))


def _rewritten(cell: str, mask: Callable[[str], str]) -> str:
    return json.dumps(_masked(json.loads(cell), mask), ensure_ascii=False)


def _masked(value: Any, mask: Callable[[str], str]) -> Any:
    """A short number is no one's."""
    if isinstance(value, dict):
        keys = (key if _is_field(str(key)) else mask(str(key)) for key in value)
        return dict(zip(keys, _masked(list(value.values()), mask), strict=True))
    if isinstance(value, list):
        return [_masked(inner, mask) for inner in value]
    if isinstance(value, str):
        return mask(value)
    is_long = isinstance(value, int | float) and abs(value) >= 10 ** (_SHORTEST_NUMBER - 1)
    return shown if is_long and (shown := mask(str(value))) != str(value) else value


def _is_field(key: str) -> bool:
    """Whether it reads as a programmer's name, and not as a row's text."""
    return key.isidentifier() and key.islower()


def _figures(result: str | None) -> str | None:
    """Keep what calibration needs of a result: the score before it."""
    return result and json.dumps({"raw_score": json.loads(result).get("raw_score")})
