import pytest
from hypothesis import given
from hypothesis import strategies as st

from clustertop.parsing.host_lists import hosts
from clustertop.sources.slurm.wire.notation import Gres, array_size, count, gres_in_tres, gres_list


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("", ""),
        ("cpu[08-10],gpu1", "cpu08 cpu09 cpu10 gpu1"),
        ("n[9-10,012]", "n9 n10 n012"),
        ("r[1-2]n[1,3]-ib", "r1n1-ib r1n3-ib r2n1-ib r2n3-ib"),
    ],
)
def test_host_lists_keep_order_and_padding(text, names):
    assert hosts(text) == tuple(names.split())


@pytest.mark.parametrize("text", ["n[1-", "n[2-1]", "n[a]", "n[1-999999999999]", "a[1-999]b[1-999]"])
def test_broken_and_huge_host_lists_are_refused(text):
    with pytest.raises(ValueError, match=r"range|host list"):
        hosts(text)


@pytest.mark.parametrize(
    ("text", "tasks"), [("4-10%3", 7), ("0-20:4,33", 7), ("7", 1), ("0-4000000:2", 2_000_001), ("1,3,5,1...", 3)]
)
def test_arrays_count_by_their_expression(text, tasks):
    assert array_size(text) == tasks


@pytest.mark.parametrize(
    ("text", "entries"),
    [
        ("(null)", []),
        ("N/A", []),
        ("gpu:a100:4(S:0-1),gpu:2", [Gres("gpu", "a100", 4), Gres("gpu", "", 2)]),
        (
            "gpu:a100:2(IDX:0,3),nic:0(IDX:N/A)",
            [Gres("gpu", "a100", 2, indexes=(0, 3)), Gres("nic", "", 0, indexes=())],
        ),
        ("gpu:(null):2(IDX:0-1)", [Gres("gpu", "", 2, indexes=(0, 1))]),
        ("shard:t4:3(3/4,0/4)", [Gres("shard", "t4", 3, per_device=(3, 0), per_device_total=(4, 4))]),
        ("VramPerGpu:no_consume:48G", [Gres("VramPerGpu", "", 48 * 2**30, consumed=False)]),
        ("gres:gpu:1g.10gb", [Gres("gpu", "1g.10gb", 1)]),
        ("cpu=2,gres/gpu:2080:2,gres/gpu=1", [Gres("gpu", "2080", 2), Gres("gpu", "", 1)]),
        ("gres/gpu", [Gres("gpu", "", 1)]),
        ("gpu:a100:lots", [Gres("gpu", "a100", None)]),
    ],
)
def test_gres_spellings(text, entries):
    assert list(gres_list(text)) == entries


def test_tres_counts_typed_gpus_once():
    found = gres_in_tres("cpu=8,gres/gpu=3,gres/gpu:a100=2,gres/gpumem=4G")
    assert found == (Gres("gpu", "a100", 2), Gres("gpu", "", 1))


def test_memory_has_binary_suffixes_and_fractions():
    assert [count(text, "M") for text in ("62.50G", "1500M", "1500", "2T", "lots")] == [64000, 1500, 1500, 2**21, None]


@given(st.text("gpu:(),=/-0129IDX.N", max_size=30))
def test_no_gres_text_is_fatal(text):
    assert all(listed.amount is None or listed.amount >= 0 for listed in gres_list(text))
