"""A request from values as people type them, on the command line, in a form or in a query string."""

import math
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from msgspec.structs import replace

from clustertop.analysis.constraints import parse_selector
from clustertop.analysis.fit.typed_devices import NO_MODEL, parse_models
from clustertop.analysis.judge.needs import family
from clustertop.model import ConfigError, Toleration
from clustertop.model.keys import BYTES, WHOLE_DEVICES, class_of, is_accelerator, is_key, other_key
from clustertop.model.request import Request
from clustertop.parsing.device_names import device_key
from clustertop.parsing.quantities import parse_cores, parse_count, parse_duration, parse_size
from clustertop.text import split_commas, suggestion, valid_unicode

_Value = TypeVar("_Value")

FIELDS = {
    **dict.fromkeys(WHOLE_DEVICES, "[MODEL,...:]N"),
    "cpu": "N",
    "mem": "SIZE",
    "gpu_mem": "SIZE",
    "resource": "KEY=N",
    "nodes": "N",
    "time": "DURATION",
    "queue": "NAME",
    "qos": "NAME",
    "account": "NAME",
    "local_queue": "NAME",
    "label": "SELECTOR",
    "tolerate": "KEY[=VALUE][:EFFECT]",
}
"""Each field's name, which is also its flag's, and how its value is written."""
_WITH_COPIES = *FIELDS, "copies"
"""Only `fit` judges copies, so they are not among the fields that every question about a job has."""
MAX_MODELS = 16
MAX_VALUE_LENGTH = 1000
MAX_VALUES = 100
_AMOUNTS = (*WHOLE_DEVICES, "cpu", "mem", "resource")
_NAMES = "qos", "account", "local_queue"


def parse_request(values: Mapping[str, str | Sequence[str] | None], base: Request | None = None) -> Request:
    """`{"gpu": "a100:4", "mem": "256G"}`. A blank value is not given, and the others override `base`."""
    given = {name.replace("-", "_"): texts for name, value in values.items() if (texts := _texts(name, value))}
    if not given and base is None:
        raise ConfigError("say what the job needs: GPUs, CPUs or memory, as in --gpu a100:4 --cpu 16 --mem 256G")
    request = base or Request()
    typed_amounts: dict[str, int] = {}
    for name in given:
        if name not in _WITH_COPIES:
            raise ConfigError(f"a request has no {name!r}; {suggestion(name, FIELDS)}")
    # The lines to paste list the amounts in this order, so it must not depend on how they were given.
    for name, texts in [(name, given[name]) for name in _WITH_COPIES if name in given]:
        with _blaming(name):
            if name in _AMOUNTS:
                _add_amounts(typed_amounts, name, texts)
            else:
                request = replace(request, **_changes(request, name, texts))
    request = _with_amounts(request, typed_amounts, replaced_families=given.keys() & WHOLE_DEVICES)
    if request.parts and (typed_amounts or "nodes" in given):
        request = _with_typed_part(request, typed_amounts, given.keys())
    if "gpu_mem" in given and request.gpu_memory and _gpu_counts(request) == {0}:
        raise ConfigError("gpu-mem is the size of each GPU, but 0 GPUs are asked for; leave one of them out")
    if request.gpu_memory and not _gpu_counts(request):
        request = replace(request, resources={**request.resources, "gpu": 1})
    if request.array and "copies" in given:
        raise ConfigError("the job file's array already says how many copies there are; leave out copies")
    request = replace(request, models=_models(given) or request.models)
    request.__post_init__()
    return request


def _texts(name: str, value: str | Sequence[str] | None) -> list[str]:
    texts = [value] if isinstance(value, str) else value or ()
    if len(texts) > MAX_VALUES or any(len(text) > MAX_VALUE_LENGTH for text in texts):
        raise ConfigError(f"{name} is too long; give at most {MAX_VALUES} values of {MAX_VALUE_LENGTH:,} characters")
    return [valid_unicode(text.strip()) for text in texts if text.strip()]


@contextmanager
def _blaming(name: str) -> Iterator[None]:
    try:
        yield
    except ConfigError as error:
        raise ConfigError(f"{name.replace('_', '-')}: {error}") from None


def _changes(request: Request, name: str, texts: list[str]) -> dict[str, Any]:
    words = split_commas(texts)
    if name in _SINGLE:
        field, parse = _SINGLE[name]
        if len(values := {parse(text): text for text in texts}) > 1:
            raise ConfigError(f"it is given as {' and as '.join(map(repr, values.values()))}; give it once")
        # A job file's tasks may share a node, but whoever types a number of nodes means that many nodes.
        return {field: parse(texts[0])} | ({"packed": False} if name == "nodes" else {})
    if name in _NAMES:
        if len(set(words)) != 1:
            raise ConfigError(f"it is given as {' and as '.join(map(repr, words or texts))}; give one name")
        return {name: words[0]}
    if name == "queue":
        return {"queues": tuple(words)}
    if name == "tolerate":
        return {"tolerations": (*request.tolerations, *map(_toleration, words))}
    more = tuple(constraint for text in texts for constraint in parse_selector(text))
    return {"constraints": tuple(choice + more for choice in request.constraints or ((),))}


def _gpu_counts(request: Request) -> set[int]:
    return {amount for key, amount in request.resources.items() if family(key) == "gpu"}


def _add_amounts(amounts: dict[str, int], name: str, texts: list[str]) -> None:
    """Two fields can name one resource, as `cpu` and `resource` do, and then neither may win."""
    if name == "resource":
        pairs = [_resource(word) for word in split_commas(texts)]
    else:
        choices = [_choice(name, text) for text in texts]
        pairs = [(keys[0], amount) for keys, amount in choices]
        if any(choice != choices[0] for choice in choices):
            raise ConfigError(f"it is given as {' and as '.join(map(repr, texts))}; give it once")
    for key, amount in pairs:
        if amounts.setdefault(key, amount) != amount:
            raise ConfigError(f"{key} is given twice, with different amounts; give it once")
    Request(resources=amounts)  # checks the amounts while the field can still be blamed


def _choice(name: str, text: str) -> tuple[list[str], int]:
    if name in WHOLE_DEVICES:
        return parse_models(name, text)
    key, amount = _resource(f"{name}={text}")
    return [key], amount


def _models(given: Mapping[str, Sequence[str]]) -> tuple[str, ...]:
    choices = [parse_models(name, given[name][0])[0] for name in WHOLE_DEVICES if name in given]
    first, *others = [keys for keys in choices if len(keys) > 1] or [[]]
    if others or len(first) > MAX_MODELS:
        raise ConfigError(f"give a choice of models for only one kind of device, and of at most {MAX_MODELS} models")
    return tuple(first)


def _with_amounts(request: Request, amounts: Mapping[str, int], replaced_families: Collection[str]) -> Request:
    """Typed amounts replace a job file's, and `gpu` replaces its GPUs of whatever model."""
    kept = {
        key: amount
        for key, amount in request.resources.items()
        if key not in amounts and family(key) not in replaced_families
    }
    names = {key: native for key, native in request.native_names.items() if key in kept or not is_accelerator(key)}
    return replace(request, resources={**kept, **amounts}, native_names=names)


def _with_typed_part(request: Request, amounts: Mapping[str, int], typed_fields: Collection[str]) -> Request:
    """Typed amounts are for each node, and replace whatever the file's one part says of that resource."""
    part, *others = request.parts
    if others:
        raise ConfigError(
            "the job file has several parts, so a flag cannot change their amounts or nodes; edit the file"
        )

    def is_kept(key: str) -> bool:
        return key not in amounts and not (is_accelerator(key) and family(key) in typed_fields)

    def kept(before: Mapping[str, _Value]) -> dict[str, _Value]:
        return {key: value for key, value in before.items() if is_kept(key)}

    part = replace(
        part,
        per_task=kept(part.per_task),
        per_node={**kept(part.per_node), **amounts},
        per_job=kept(part.per_job),
        per_device=kept(part.per_device),
        per_cpu=kept(part.per_cpu),
        at_least=kept(part.at_least),
        native_names=kept(part.native_names),
        claims=tuple(claim for claim in part.claims if is_kept(claim.key)),
        device_claims=tuple(claim for claim in part.device_claims if all(map(is_kept, claim.counted))),
        takes_all=tuple(filter(is_kept, part.takes_all)),
    )
    if "nodes" in typed_fields:
        has_own_tasks = part.tasks and part.tasks >= request.nodes and part.max_tasks_per_node is None
        part = replace(
            part, min_nodes=request.nodes, max_nodes=request.nodes, tasks=part.tasks if has_own_tasks else None
        )
    return replace(request, parts=(part,))


def _resource(text: str) -> tuple[str, int]:
    name, equals, amount = (part.strip() for part in text.partition("="))
    if not name or not equals:
        raise ConfigError(f"{text!r} is not a resource with its amount; write KEY=N, such as gpu-shared=2")
    lower = "memory" if name.lower() == "mem" else name.lower()
    # Our own keys may be in any case, but a scheduler's name is taken as it is spelt.
    key = lower if is_key(lower) and class_of(lower) != "other" else name if is_key(name) else other_key(name)
    if is_accelerator(key):
        if NO_MODEL.search(model := key.partition("/")[2]):
            raise ConfigError(f"{model!r} is not one model; write CLASS/MODEL=N, such as gpu/a100=4")
        return device_key(class_of(key), model), parse_count(amount)
    if key == "cpu":
        return key, parse_cores(amount)
    return key, parse_size(amount, bare_unit=None if key in BYTES else 1)


def _toleration(text: str) -> Toleration:
    """As kubectl writes a taint; `*` is every restriction."""
    rest, _, effect = text.partition(":")
    key, equals, value = rest.partition("=")
    if not key:
        raise ConfigError(f"{text!r} names nothing; write KEY, KEY=VALUE, or * for everything")
    return Toleration(key=None if key == "*" else key, value=value if equals else None, effect=effect or None)


def _time_limit(text: str) -> int:
    """A number alone is minutes to Slurm and seconds to PBS, and the wrong guess would get the job killed."""
    if re.fullmatch(r"[0-9.]+", text):
        raise ConfigError(f"{text!r} has no unit; write one, as in 30m, 8h or 08:00:00")
    return math.ceil(parse_duration(text))


_SINGLE: dict[str, tuple[str, Callable[[str], int]]] = {
    "gpu_mem": ("gpu_memory", parse_size),
    "nodes": ("nodes", parse_count),
    "copies": ("copies", parse_count),
    "time": ("time_limit_seconds", _time_limit),
}
