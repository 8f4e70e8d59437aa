"""`evalflow run` as a Hydra application: one job, a sweep of them, or only their config."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from hydra import version
from hydra._internal.hydra import Hydra
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig

from evalflow.recipe.display import Display
from evalflow.recipe.files import config_folders
from evalflow.recipe.job import Job, composition_errors, make_job
from evalflow.recipe.loader import ROOT, RecipeLoader
from evalflow.recipe.overrides import protect, protect_all, quoting_no_secret, typed_secrets
from evalflow.recipe.plain import plain
from evalflow.recipe.sweeper import Sweeper
from evalflow.recipe.vault import Vault
from evalflow.threads import fulfil


class Application:
    """Hydra over `config_dir`, then `./conf`, then the shipped configs."""

    def __init__(
        self, overrides: Sequence[str], config_dir: Path | None = None, sweep: bool = False
    ) -> None:
        self._folders, self._sweep = config_folders(config_dir), sweep
        self._overrides = protect_all(overrides, sweep)
        self.secrets = [secret for line in self._overrides for secret in typed_secrets(line)]

    def show(
        self, part: str, package: str | None, resolve: bool, check: Callable[[Job], None]
    ) -> None:
        """Print the composed config, unless `check` raises."""
        with self._using(Display(self._folders, check)) as display:
            display.show(self._overrides, part, package, resolve)

    def show_info(self, topic: str, check: Callable[[Job], None]) -> None:
        with self._using(Display(self._folders, check)) as display:
            display.describe(self._overrides, topic)

    def job(self) -> Job:
        """Compose the one job, and start nothing."""
        with self._using(Hydra(ROOT, RecipeLoader(self._folders))) as hydra:
            return make_job(hydra.compose_config(ROOT, self._overrides, RunMode.RUN), self._folders)

    def run[T](self, one: Callable[[Job], T], many: Callable[[Sweeper], T]) -> T:
        """Call `many` for a sweep, which the recipe too may ask for, and otherwise `one`."""
        vault = Vault(self._folders)

        def task(composed: DictConfig) -> T:
            overrides = plain(HydraConfig.get().overrides.task)
            return one(make_job(vault.opened(composed, overrides), self._folders))

        with self._using(Hydra(ROOT, vault)) as hydra, tempfile.TemporaryDirectory() as scratch:
            # The run folder is the record, so Hydra's own output goes nowhere that lasts.
            typed = [protect(f"hydra.{kind}.dir={scratch}") for kind in ("run", "sweep")]
            typed += map(vault.hide, self._overrides)
            if not self._sweep and hydra.get_mode(ROOT, typed) is not RunMode.MULTIRUN:
                ended = Future[T]()  # Hydra would print the overrides above any error.
                hydra.run(ROOT, lambda composed: fulfil(ended, partial(task, composed)), typed)
                return ended.result()
            typed.append("hydra.mode=MULTIRUN")
            master = hydra.compose_config(
                ROOT, typed, RunMode.MULTIRUN, with_log_configuration=True
            )
            return many(Sweeper(vault, master))

    @contextmanager
    def _using[H: Hydra](self, hydra: H) -> Iterator[H]:
        version.setbase("1.3")
        GlobalHydra.instance().initialize(hydra)
        try:
            with quoting_no_secret(self._overrides), composition_errors():
                yield hydra
        finally:
            GlobalHydra.instance().clear()
