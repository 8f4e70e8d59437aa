"""Which MLflow store a run goes to."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote, unquote

from pydantic import Field

from evalflow.settings import Settings
from evalflow.store import RUNS

_SQLITE = "sqlite:///"
# Any scheme, since MLflow's plugins add their own, but not HOST:PORT.
_HAS_SCHEME = re.compile(r"[A-Za-z][\w+.-]*:(?!\d)|databricks")


class TrackingSettings(Settings):
    """A recipe's `tracking`."""

    enabled: bool = True
    uri: str | None = None
    experiment: str = Field(default="evalflow", min_length=1)
    tags: dict[str, str] = {}
    # Seconds without an answer, after which the store is taken to be down.
    timeout: float = Field(default=10, gt=0, le=86_400)

    def problems(self) -> Iterator[str]:
        """With no scheme MLflow sees a folder of files, a store that it refuses by default."""
        allows_files = os.environ.get("MLFLOW_ALLOW_FILE_STORE", "").lower() in ("true", "1")
        if self.enabled and self.uri and not (_HAS_SCHEME.match(self.uri) or allows_files):
            yield "tracking.uri: it has no scheme. Write http://HOST:PORT or sqlite:///FILE."

    @property
    def store(self) -> str:
        """The URI in force: the recipe's, else the environment's, else SQLite under `runs/`."""
        default = _SQLITE + quote((RUNS.absolute() / "mlflow.db").as_posix(), safe="/:")
        return self.uri or os.environ.get("MLFLOW_TRACKING_URI") or default

    @property
    def is_sql(self) -> bool:
        """Whether the store is a database, with no server in front."""
        return self.store.startswith(("sqlite", "postgresql", "mysql", "mssql"))

    @property
    def database(self) -> Path | None:
        """The store's file, if it is SQLite."""
        if not self.store.startswith(_SQLITE):
            return None
        return Path(unquote(self.store.removeprefix(_SQLITE).partition("?")[0])).absolute()
