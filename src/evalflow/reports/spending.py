"""How calls, cost and latency are written, the same in every report."""

from collections.abc import Iterator, Mapping

from evalflow.analysis import Account, Bill, Summary
from evalflow.analysis.words import count
from evalflow.reports.wording import ABSENT, share

HEADINGS = ("results", "cached", "calls", "retries", "tokens in", "tokens out", "cost")


def dollars(cost: float | None) -> str:
    """Show a small cost to its second digit, so that it never reads as nothing."""
    if cost is None:
        return "unknown"
    decimals = next((n for n in range(2, 9) if cost >= 10 ** (1 - n)), 9) if cost else 0
    return f"${cost:,.{decimals}f}"


def lines(accounts: Mapping[str, Account]) -> Iterator[list[str]]:
    """Yield each account's name and its cells under `HEADINGS`, then the total of several."""
    total = {"total": Account.total(accounts.values())} if len(accounts) > 1 else {}
    for name, account in {**accounts, **total}.items():
        yield [
            name,
            f"{account.results:,}",
            share(account.cached / account.results if account.results else None),
            f"{account.calls:,}",
            f"{account.retries:,}",
            *_billed(account),
        ]


def remarks(summary: Summary) -> Iterator[str]:
    """Yield what the cache gave, what the target's answers took, and how requests were adapted."""
    if results := sum(use.results for use in summary.cache.values()):
        cached = sum(use.cached for use in summary.cache.values())
        yield f"From the cache: {cached:,} of {count(results, 'result')}."
    for metric, use in summary.cache.items():
        if use.doubt:
            yield f"{metric} is not cached between runs: {use.doubt}."
    if target := summary.target:
        facts = [count(target.answers, "answer")]
        facts += [f"{target.truncated:,} cut short"] * bool(target.truncated)
        facts += [f"{count(target.failed_rows, 'row')} failed"] * bool(target.failed_rows)
        if latency := target.latency:
            facts.append(
                f"latency mean {latency.mean:.3f} s, median {latency.median:.3f} s, "
                f"95th percentile {latency.p95:.3f} s"
            )
        sent, received, cost = _billed(target)
        facts += [f"{sent} tokens in, {received} out"] * (sent != ABSENT)
        yield f"Target, cached answers included: {'; '.join(facts)}; cost {cost}."
    if any(bill and bill.estimated for bill in [target, *summary.accounts.values()]):
        yield "~ marks figures guessed from the length of the text, where a server counted none."
    for adaptation in summary.adaptations:
        yield f"Adapted: {adaptation}"


def forecast(accounts: Mapping[str, Account], budget: float | None) -> Iterator[str]:
    """Yield what the table of a dry run leaves unsaid."""
    total = Account.total(accounts.values())
    if total.estimated:
        yield "~ marks a guess from the length of the prompts, and the usual length of a reply."
    # Only a chat model has tokens, and takes a price.
    if any(account.cost is None and account.input_tokens for account in accounts.values()):
        yield "For a chat model whose cost is unknown, set its price.input and price.output."
    if budget is not None:
        fits = sum(account.cost or 0 for account in accounts.values()) <= budget
        yield f"The budget of ${budget:g} {'should be enough' if fits else 'would stop the run'}."


def _billed(bill: Bill) -> list[str]:
    """Return the tokens in, the tokens out and the cost."""
    mark = "~" * bill.estimated
    tokens = [bill.input_tokens, bill.output_tokens]
    return [
        *(ABSENT if used is None else f"{mark}{used:,}" for used in tokens),
        mark * bool(bill.cost) + dollars(bill.cost),
    ]
