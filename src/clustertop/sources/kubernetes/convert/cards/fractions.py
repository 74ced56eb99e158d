"""Fractions of a GPU, which pods of KAI and Run:ai ask for in annotations.

The scheduler takes a whole card with a placeholder pod, and gives that pod and the card's users one group label.
"""

import math
import re
from collections.abc import Mapping
from fractions import Fraction

from clustertop.model import Amounts, Card, CardClaim, Chunk, HeldPieces, Piece, ResourceInfo
from clustertop.model.keys import class_of, model_of, other_key
from clustertop.model.units import MIB
from clustertop.parsing.device_names import device_key
from clustertop.sources.kubernetes import wire
from clustertop.sources.kubernetes.convert.accelerators import NVIDIA_GPU, Offer
from clustertop.sources.kubernetes.convert.accounts import Account, Inventory
from clustertop.sources.kubernetes.convert.cards.schemes import MEMORY, PERCENT
from clustertop.sources.kubernetes.convert.cards.tenancy import with_tenants

FRACTION, FRACTION_MEMORY, FRACTION_DEVICES = "gpu-fraction", "gpu-memory", "gpu-fraction-num-devices"
FRACTION_NAME = "kai.scheduler/gpu-fraction"
"""Stands for the annotations where a resource's native name is expected."""
PERCENT_KEY = other_key(FRACTION)
"""Counts hundredths of the cards that placeholders hold."""
_GROUP_LABEL = "runai-gpu-group"
_ONE_PERCENT = {PERCENT: 1}


def is_asked_for(annotations: wire.PodAnnotations | None) -> bool:
    return annotations is not None and bool(annotations.gpu_fraction or annotations.gpu_memory)


def claim_of(annotations: wire.PodAnnotations) -> CardClaim | None:
    """`None` if KAI's webhook would not take the annotations."""
    fraction, memory, count = annotations.gpu_fraction, annotations.gpu_memory, annotations.gpu_fraction_count or "1"
    if (fraction and memory) or not re.fullmatch("[1-9][0-9]{0,3}", count):
        return None
    if fraction and re.fullmatch(r"0?\.[0-9]{1,20}", fraction) and Fraction(fraction):
        draws = {PERCENT: math.ceil(Fraction(fraction) * 100)}
    elif memory and re.fullmatch("[1-9][0-9]{0,8}", memory):
        draws = {MEMORY: int(memory)}
    else:
        return None
    return CardClaim(key="gpu-shared", count=int(count), draws=draws, cards="distinct")


def with_fraction(
    annotations: wire.PodAnnotations, requested: Amounts, chunks: tuple[Chunk, ...]
) -> tuple[Amounts, tuple[Chunk, ...]]:
    """Adds any fraction to what a pod requests, and to its one chunk."""
    claim = claim_of(annotations)
    if claim is None:
        return requested, chunks
    (chunk,), shares = chunks, {claim.key: claim.count}
    names = {**chunk.native_names, claim.key: FRACTION_NAME}
    return {**requested, **shares}, (Chunk(1, {**chunk.resources, **shares}, names, claims=(*chunk.claims, claim)),)


def percent_of(claim: CardClaim, card_memory: int | None) -> int | None:
    """Returns how much of a card with so many bytes the claim takes."""
    if PERCENT in claim.draws:
        return claim.draws[PERCENT]
    return math.ceil(Fraction(claim.draws[MEMORY] * MIB * 100, card_memory)) if card_memory else None


def holding(pod: wire.Pod, offers: Mapping[str, Offer], holds: Amounts) -> tuple[Amounts, list[HeldPieces]]:
    claim, whole = pod.metadata.annotations and claim_of(pod.metadata.annotations), offers.get(NVIDIA_GPU)
    if not claim or not whole:
        return holds, []
    percent = percent_of(claim, whole.info.device_memory)
    key = device_key("gpu-shared", model_of(whole.key))
    holds = {**holds, key: claim.count, PERCENT_KEY: percent and percent * claim.count}
    if percent is None:
        return holds, []
    groups = _groups(pod.metadata.labels or {})
    return holds, [HeldPieces(card=group, position=0, count=percent, draws=_ONE_PERCENT) for group in groups]


def _groups(labels: Mapping[str, str]) -> list[str]:
    """A pod with fractions of several cards has one label for each, with the group after a slash."""
    return list(dict.fromkeys(group for label, group in labels.items() if label.partition("/")[0] == _GROUP_LABEL))


def settle(inventory: Inventory) -> None:
    sharers = [tenant for tenant in inventory.tenants or () if PERCENT_KEY in tenant.holds]
    whole = next((key for key, account in inventory.accounts.items() if account.info.native_name == NVIDIA_GPU), None)
    if not sharers or whole is None or class_of(whole) != "gpu":
        return
    groups = dict.fromkeys(group for tenant in sharers for group in _groups(tenant.labels))
    placeholders = [tenant for tenant in inventory.tenants or () if whole in tenant.holds]
    reserved = {group for tenant in placeholders for group in _groups(tenant.labels)}
    is_known = all(tenant.pieces for tenant in sharers)
    cards = [
        Card(
            name=group,
            capacities={PERCENT: 100},
            pieces=(Piece(key=PERCENT_KEY, name=group, count=100, draws=_ONE_PERCENT),),
        )
        for group in groups
    ]
    cards = with_tenants(cards, sharers, is_known=is_known)
    inventory.cards += cards
    held = sum(card.pieces[0].held for card in cards) if is_known else None
    total = 100 * len(cards)
    inventory.accounts[PERCENT_KEY] = Account(ResourceInfo(native_name=FRACTION, incidental=True), total, total, held)
    # Fractions have no number until they are made, so this ledger counts those that are held.
    key = device_key("gpu-shared", model_of(whole))
    count = sum(tenant.holds.get(key) or 0 for tenant in sharers)
    inventory.accounts.setdefault(key, Account(ResourceInfo(native_name=FRACTION_NAME), count, count, count))
    # A card is taken even if its placeholder is not among the pods.
    account = inventory.accounts[whole]
    if not reserved and not groups:
        account.allocated = None
    elif account.allocated is not None:
        account.allocated += len(groups.keys() - reserved)
