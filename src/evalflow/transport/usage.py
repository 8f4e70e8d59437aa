"""Tokens and dollars."""

import re
from collections.abc import Callable

from pydantic import BaseModel, ConfigDict

from evalflow.transport.settings import ChatSettings

# From tokens in, tokens out, and how many of the first the provider had cached, to dollars.
Tariff = Callable[[int, int, int], float]


class Usage(BaseModel):
    """What some calls took. Add them up with `sum(usages, Usage())`."""

    model_config = ConfigDict(frozen=True)

    # Requests that the server served, whether or not the reply could be read.
    calls: int = 0
    # Requests sent again, for any reason.
    retries: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    # Dollars, or None if any call's price is unknown.
    cost: float | None = None
    # Whether any of the tokens were guessed from the length of the text.
    estimated: bool = False

    def __add__(self, other: Usage) -> Usage:
        costs = [part.cost for part in (self, other) if part.calls or part.cost is not None]
        return Usage(
            calls=self.calls + other.calls,
            retries=self.retries + other.retries,
            input_tokens=self.input_tokens + other.input_tokens,
            output_tokens=self.output_tokens + other.output_tokens,
            cost=sum(filter(None, costs), 0.0) if costs and None not in costs else None,
            estimated=self.estimated or other.estimated,
        )

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens


def guess_tokens(text: str) -> int:
    """Count a token for every four bytes, which needs no tokenizer and suits most scripts."""
    return -(-len(text.encode(errors="replace")) // 4)


def find_tariff(settings: ChatSettings) -> Tariff | None:
    """Return the recipe's price, else the provider's list price at its own address, else None."""
    if price := settings.price:
        return lambda sent, received, _: (sent * price.input + received * price.output) / 1e6
    url = settings.chat_url()
    if not url.startswith("https://"):
        return None
    # Slow to import. It reads its bundled table, and fetches nothing unless told to.
    import genai_prices

    def calculate(sent: int, received: int, cached: int) -> genai_prices.types.PriceCalculation:
        tokens = genai_prices.Usage(
            input_tokens=sent, output_tokens=received, cache_read_tokens=min(cached, sent)
        )
        return genai_prices.calc_price(tokens, settings.model, provider_api_url=url)

    try:
        sample = calculate(1000, 1000, 0)
    except LookupError, ValueError:
        return None
    # The table's patterns also match longer host names, such as a gateway's.
    own_host = re.match(rf"(?:{sample.provider.api_pattern})(?:(?<=/)|[:/])", url)
    # On Azure `model` is a deployment, whose name says nothing sure of its price.
    if not own_host or sample.provider.id == "azure" or not sample.total_price:
        return None
    return lambda *tokens: float(calculate(*tokens).total_price)
