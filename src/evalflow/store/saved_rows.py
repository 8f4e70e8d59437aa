"""Keep rows that were given in memory, so that a run on them has a file like any other."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from evalflow.store.run_folder import RUNS, RunFolder


def save_rows(rows: Iterable[Mapping[str, Any]]) -> Path:
    """Write the rows under `runs/data/`, in a folder named after their content."""
    content = "".join(json.dumps(dict(row), default=_plain) + "\n" for row in rows).encode()
    path = RUNS.absolute() / "data" / hashlib.sha256(content).hexdigest()[:16] / "data.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    RunFolder(path.parent).write(path.name, content)
    return path


def _plain(cell: Any) -> Any:
    import pandas as pd

    if cell is pd.NA or cell is pd.NaT:
        return None
    if isinstance(cell, BaseModel):
        return cell.model_dump()
    return cell.tolist() if hasattr(cell, "tolist") else str(cell)
