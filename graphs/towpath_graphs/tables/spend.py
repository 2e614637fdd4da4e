"""What a map's stored answers have cost."""

from collections.abc import Iterable, Sequence

from towpath.models.job import Usage
from towpath_store.pricing import cost_of
from towpath_store.tables.records import Answer


def cost_of_answers(answers: Iterable[Answer], model: str, endpoint: str) -> float | None:
    """Each is priced by itself, since a long request may have a higher rate. None if the model has no price."""
    costs = [cost_of(model, each.usage.input_tokens, each.usage.output_tokens, endpoint=endpoint) for each in answers]
    return None if None in costs else sum(filter(None, costs))


def unreported(answers: Sequence[Answer], reported: Usage, model: str, endpoint: str) -> Usage:
    """What a batch's answers used beyond its last report. A crash leaves such a gap, as reports are seconds apart."""
    stored = sum((each.usage for each in answers), Usage())
    if stored.tokens <= reported.tokens:
        return Usage()
    cost = cost_of_answers(answers, model, endpoint)
    return Usage(
        input_tokens=max(stored.input_tokens - reported.input_tokens, 0),
        output_tokens=max(stored.output_tokens - reported.output_tokens, 0),
        cost_usd=cost and cost * (1 - reported.tokens / stored.tokens),
    )
