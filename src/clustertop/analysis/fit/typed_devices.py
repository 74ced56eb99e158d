"""The value of `--gpu` and its like, as people type it.

A model that no node has gives a confident "never", so what cannot be a model must not pass for one.
"""

import re

from clustertop.model import ConfigError
from clustertop.parsing.device_names import device_key
from clustertop.parsing.quantities import parse_count

NO_MODEL = re.compile(r"[,|;]|\bor\b|[0-9]/|\.[a-z]+/")
"""A list of models, or a Kubernetes resource name."""

_TIMES = r" ?[x*\N{MULTIPLICATION SIGN}] ?"
_COUNT_AND_MODEL = (
    re.compile(rf"(?P<count>[0-9]+)(?!x[0-9]\Z){_TIMES}(?P<model>\w.*)"),
    re.compile(r"(?P<count>[0-9]{1,2}) (?P<model>[a-z].*)"),
    re.compile(r"(?P<count>[0-9]+) ?(?P<model>[gtn]pus?|mlus?|cards?)"),
    # The model must have a digit of its own, or `gtx980` would be 980 cards. `2x2` is a TPU's topology.
    re.compile(
        rf"(?P<model>(?=.*[0-9]{{2}}|[a-z][0-9]).*?[0-9][a-z0-9 _-]*?)(?<![ _-][0-9]){_TIMES}(?P<count>[0-9]{{1,2}})"
    ),
)
_STRAY_COUNT = re.compile(r"[0-9]{1,2}([ _-]|[abd-fh-z][0-9]).*|.*[0-9][a-z]* [0-9]{1,2}|[0-9]* ?x ?[0-9]*|.*:.*")
"""A number that is no part of a model's name, as in `4-a100`, `a100 4` and `x4`."""
_MIG_PROFILE = re.compile(r"([0-9]+c\.)?[0-9]+g\.[0-9]+gb.*")
_NOT_MODELS = frozenset(
    {
        "all",
        "auto",
        "max",
        "none",
        "no",
        "yes",
        "true",
        "false",
        "on",
        "off",
        "cuda",
        "one",
        "two",
        "three",
        "four",
        "eight",
    }
)


def parse_models(kind: str, text: str) -> tuple[list[str], int]:
    """Returns the keys and the count for `a100,h100:2`, or for one model. `a100:2,h100:2` could also mean both."""
    *preferred, last = text.split(",")
    key, count = parse_devices(kind, last)
    if not preferred:
        return [key], count
    keys = [parse_devices(kind, f"{model.strip()}:{count}")[0] for model in preferred if _is_model_alone(model)]
    if len(keys) < len(preferred) or not last.strip() or (key == kind and "any" not in last.lower()):
        raise ConfigError(
            f"{text!r} is not a choice of models; write the count once, at the end, as in a100,h100:2, "
            f"or for both on one node --resource {kind}/a100=2,{kind}/h100=2"
        )
    return list(dict.fromkeys([*keys, key])), count


def _is_model_alone(text: str) -> bool:
    return _split(text.strip().lower()) == (text.strip().lower(), "1") and bool(text.strip())


def parse_devices(kind: str, text: str) -> tuple[str, int]:
    """Returns the key and the count for `4`, `a100:4`, `a100=4`, `4xa100`, `a100x4`, `4 a100`, or `a100` for one."""
    model, count = _split(text.lower())
    # Schedulers' words for the kind are no part of the model: `gres/gpu:a100`, `ngpus`, `a100 GPUs`.
    model = re.sub(rf"\A(--)?(gres[/:])?(n?{kind}s?|cards?)(?:[:/ ]|\Z)| ({kind}s?|cards?)\Z", "", model.strip())
    if model in ("", "any"):
        return kind, parse_count(count)
    key = device_key(kind, model)
    if key == kind or _STRAY_COUNT.fullmatch(model) or model in _NOT_MODELS or NO_MODEL.search(model):
        raise ConfigError(f"{model!r} is not one model; write N for any model, or MODEL:N, such as a100:4")
    # People ask for a MIG slice as they do for a card, with its profile in place of the model.
    profile = _MIG_PROFILE.search(model) if kind == "gpu" else None
    return device_key("gpu-mig", profile[0]) if profile else key, parse_count(count)


def _split(text: str) -> tuple[str, str]:
    model, _, last = text.replace("=", ":").rpartition(":")
    if model:
        return model, last
    for form in _COUNT_AND_MODEL:
        if match := form.fullmatch(last):
            return match["model"], match["count"]
    return (last, "1") if re.search(r"[^\W\d_]", last) else ("", last)
