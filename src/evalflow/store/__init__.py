"""The run folder, which is the record of a run, and the cache."""

from evalflow.store.cache import Cache, CacheError, Entry, Holding, shared_cache_path
from evalflow.store.outcomes import Outcomes
from evalflow.store.run_folder import RUNS, RunFolder
from evalflow.store.saved_rows import save_rows
from evalflow.store.tables import GROUP, KEY, LABEL_PREFIX, StoredRows, rows_table, scores_table

__all__ = [
    "GROUP",
    "KEY",
    "LABEL_PREFIX",
    "RUNS",
    "Cache",
    "CacheError",
    "Entry",
    "Holding",
    "Outcomes",
    "RunFolder",
    "StoredRows",
    "rows_table",
    "save_rows",
    "scores_table",
    "shared_cache_path",
]
