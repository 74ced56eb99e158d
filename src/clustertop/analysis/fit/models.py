"""A request that takes any one of several models, as the requests that the judge is asked about."""

from msgspec.structs import replace

from clustertop.analysis.fit.changes import with_cards
from clustertop.model.request import Request


def one_for_each_model(request: Request) -> list[Request]:
    """The preferred one comes first. All of one job's cards are of one model."""
    if not request.models:
        return [request]
    first, plain = request.models[0], replace(request, models=())
    count = next((part.per_node[first] for part in request.parts if first in part.per_node), request.resources[first])
    return [plain, *(with_cards(plain, first, key, count) for key in request.models[1:])]
