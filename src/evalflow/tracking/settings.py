"""Which MLflow store a run goes to."""

import os
from pathlib import Path
from urllib.parse import quote, unquote

from pydantic import Field

from evalflow.settings import Settings
from evalflow.store import RUNS

_SQLITE = "sqlite:///"


class TrackingSettings(Settings):
    """A recipe's `tracking`."""

    enabled: bool = True
    uri: str | None = None
    experiment: str = Field(default="evalflow", min_length=1)
    tags: dict[str, str] = {}
    # Seconds without an answer, after which the store is taken to be down.
    timeout: float = Field(default=10, gt=0, le=86_400)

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
