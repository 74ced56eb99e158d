"""Reads the names of accelerator models, as vendors and people write them."""

import re
from functools import lru_cache

from clustertop.model.keys import is_accelerator

_VENDOR_WORDS = frozenset({"nvidia", "tesla", "geforce", "amd", "instinct", "intel", "habana", "huawei", "cambricon"})


@lru_cache(maxsize=1024)
def device_key(kind: str, product: str | None) -> str:
    """`NVIDIA A100-SXM4-80GB` and `nvidia_a100_sxm4_80gb` are both `gpu/a100-sxm4-80gb`."""
    words = re.findall(r"[a-z0-9.+]+", re.sub(r"\((?:r|tm)\)", " ", (product or "").lower()))
    while words and (words[0] in _VENDOR_WORDS or words[0] == kind):
        del words[0]
    return f"{kind}/{'-'.join(words)}" if words else kind


@lru_cache(maxsize=4096)
def model_matches(wanted: str, key: str) -> bool:
    """Compares whole words, so that `a100` finds `gpu/a100-sxm4-80gb` and `a10` does not."""
    words = set(_words(wanted)) - _VENDOR_WORDS
    return bool(words) and is_accelerator(key) and words <= set(_words(key))


def _words(text: str) -> list[str]:
    """Kubernetes writes `Ascend910B3` where npu-smi writes `910B3`, and any `Gaudi2` is a `gaudi` there."""
    return re.findall(r"(?:ascend|gaudi)(?=[0-9])|[^\W_]+", text.lower())
