"""Stand-ins for ids and slice values, which must stay distinct and still pair up across runs."""

import hmac
import os
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

_PREFIX = "masked-"
_PSEUDONYM = re.compile(rf"{_PREFIX}[0-9a-f]{{16}}")


def pseudonym(name: str) -> str:
    """Runs on other machines must come to the same one, so only the user can supply a secret."""
    if _PSEUDONYM.fullmatch(name):
        return name
    secret = os.fsencode(os.environ.get("EVALFLOW_MASK_SECRET", ""))
    return _PREFIX + hmac.digest(secret, name.encode(errors="replace"), "sha256").hex()[:16]


def alike(columns: Sequence[pd.Series[str]]) -> list[pd.Series[str]]:
    """Take one column of several runs. What has a pseudonym in any gets it in all."""
    used = {name for names in columns for name in names[names.str.startswith(_PREFIX, na=False)]}
    if not used:
        return list(columns)

    def agreed(name: str) -> str:
        return hidden if (hidden := pseudonym(name)) in used else name

    return [names.map(agreed, na_action="ignore") for names in columns]
