"""A request that cannot mean what it says is refused, and one that is only small is not."""

import re

import pytest

import clustertop
from clustertop import ConfigError
from clustertop.analysis.fit.parse import parse_request
from clustertop.model.request import Request


@pytest.mark.parametrize(
    ("fields", "spelling"),
    [
        ({"resources": {"cpu": 64, "memory": 900}}, "write 64_000 for 64 cores"),
        ({"resources": {"cpu": 64_000, "memory": 900}}, "write 900 * 2**30"),
        ({"resources": {"storage": 100}}, "write 100 * 2**30"),
        ({"resources": {"gpu": 1}, "gpu_memory": 80}, "write 80 * 2**30"),
        ({"resources": {"gpu/a100,h100": 2}}, "write {'gpu/a100': 2}"),
        ({"resources": {"gpu/a100 or h100": 2}}, "write {'gpu/a100': 2}"),
        ({"resources": {"gpu/a100/h100": 2}}, "write {'gpu/a100': 2}"),
        ({"resources": {"gpu/a100:4": 1}}, "write {'gpu/a100': 4}"),
        ({"queues": ("a,b",)}, "write queues=('a', 'b')"),
    ],
)
def test_the_library_refuses_a_slip_with_the_right_spelling(fields, spelling):
    with pytest.raises(ConfigError, match=re.escape(spelling)):
        clustertop.Request(**fields)


@pytest.mark.parametrize("resources", [{"cpu": 50, "memory": 2**20}, {"cpu": 256}, {"cpu": 0, "memory": 0}])
def test_the_library_takes_what_a_small_pod_asks_for(resources):
    assert clustertop.fit(clustertop.collect("demo:"), clustertop.Request(resources=resources)).verdict == "yes"


def test_a_job_file_may_ask_for_any_amount(cli, tmp_path):
    pod = tmp_path / "pod.yaml"
    pod.write_text(
        "apiVersion: v1\nkind: Pod\nmetadata: {name: a}\n"
        "spec: {containers: [{name: a, resources: {requests: {cpu: 64m, memory: 900}}}]}"
    )
    assert cli.json("fit", "-f", pod, "--from", "demo:")["request"]["resources"] == {"cpu": 64, "memory": 900}


@pytest.mark.parametrize(
    ("values", "said"),
    [
        ({"gpu": "a100:2,h100:2"}, "write the count once"),
        ({"gpu": "a100/h100:2"}, "is not one model"),
        ({"gpu": "a100 or h100"}, "is not one model"),
        ({"resource": "gpu/a100|h100=2"}, "is not one model"),
        ({"gpu": ["a100:2", "h100:2"]}, "given as 'a100:2' and as 'h100:2'"),
        ({"time": ["1h", "2h"]}, "given as '1h' and as '2h'"),
        ({"cpu": "4", "resource": "cpu=8"}, "cpu is given twice"),
        ({"resource": "mem=1G", "mem": "2G"}, "memory is given twice"),
        ({"resource": "rdma/hca=1,rdma/hca=2"}, "rdma/hca is given twice"),
        ({"gpu": "0", "gpu_mem": "80G"}, "0 GPUs are asked for"),
    ],
)
def test_typed_values_of_which_one_would_be_lost_are_refused(values, said):
    with pytest.raises(ConfigError, match=said):
        parse_request(values)


def test_gpu_replaces_the_gpus_of_a_job_file_but_not_those_typed_before_it():
    request = parse_request({"resource": "gpu-shared=1", "gpu": "a100:2"}, Request(resources={"gpu/t4": 1}))
    assert request.resources == {"gpu-shared": 1, "gpu/a100": 2}


def test_nodes_beside_a_job_file_are_separate_nodes():
    assert not parse_request({"nodes": "2"}, Request(resources={"cpu": 1000}, nodes=8, packed=True)).packed


def test_the_model_filter_takes_a_comma_for_either(cli):
    def names(models):
        return {(row["cluster"], row["name"]) for row in cli.rows("nodes", "--model", models, "--from", "demo:")}

    assert names("a100,h100") == names("a100") | names("h100") > names("a100")
