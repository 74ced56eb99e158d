"""Values as people type them, in the config and on the command line."""

from pathlib import Path

import pytest

from clustertop.analysis.fit.parse import parse_request
from clustertop.config.file import load_config, parse_config
from clustertop.model import ConfigError
from clustertop.model.units import GIB
from clustertop.sources.address import Address, read_secret
from clustertop.sources.kubernetes.client.opening import Options

DEMO = "--from", "demo:?clusters=1&at=2026-01-05T10:00:00Z"


@pytest.mark.parametrize("size", ["256G", "256g", "256GiB", "256gb", "256GB", "256Gi", "256 GB", "0.25T", "262144M"])
def test_sizes(size):
    request = parse_request({"mem": size, "gpu_mem": size, "resource": f"storage={size}"})
    assert request.resources["memory"] == 256 * GIB
    assert request.resources["storage"] == 256 * GIB
    assert request.gpu_memory == 256 * GIB


@pytest.mark.parametrize(
    "time", ["8h", "8H", "08:00:00", "8:00:00", "0-08:00:00", "480m", "7h60m", "8 hours", "0-8", "0-8:00"]
)
def test_durations(time):
    assert parse_request({"cpu": "1", "time": time}).time_limit_seconds == 28_800
    assert parse_config(f'timeout = "{time}"', Path("c")).timeout == 28_800


def test_a_time_without_quotes():
    assert parse_config("timeout = 00:01:30", Path("c")).timeout == 90


@pytest.mark.parametrize("line", ["timeout = 30s", "timeout = \u201c30s\u201d", "[clusters.a]\nurl = k8s:prod"])
def test_other_values_without_quotes_are_explained(line):
    with pytest.raises(ConfigError, match=r"line \d.*straight quotes|end of document.*straight quotes"):
        parse_config(line, Path("c"))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_config_from_notepad(tmp_path, encoding):
    text = 'timeout = "2M"  \r\n[resources]\r\na = "NPU/X1"\r\nb = "Other/Licence"\r\n'
    (tmp_path / "c").write_bytes(text.encode(encoding))
    config = load_config(tmp_path / "c")
    assert config.timeout == 120
    assert config.resources == {"a": "npu/x1", "b": "other/Licence"}


@pytest.mark.parametrize("word", ["true", "True", "1", "yes", "ON", "false", "FALSE", "0", "no", "off"])
def test_yes_and_no(word):
    options = Address.parse(f"k8s:?in_cluster={word}").read_options(Options)
    assert options.in_cluster is (word.lower() in ("true", "1", "yes", "on"))


def test_a_resources_key_in_any_case():
    assert parse_request({"resource": "GPU=2,CPU=4,MEM=1G"}) == parse_request({"resource": "gpu=2,cpu=4,mem=1G"})


@pytest.mark.parametrize(
    ("typed", "plain"),
    [
        ("nodes --state READY --model H100 --sort -GPU -o CSV", "nodes --state ready --model h100 --sort -gpu -o csv"),
        ("jobs --state Pending,HELD --timeout 1M -o csv", "jobs --state pending,held --timeout 60 -o csv"),
        ("usage --by MODEL -o csv", "usage --by model -o csv"),
        ("idle --for 1H --below 5 -o csv", "idle --for 01:00:00 --below 5 -o csv"),
        ("fit --gpu H100:1 --mem 4gb --time 8H", "fit --gpu h100:1 --mem 4G --time 08:00:00"),
    ],
)
def test_flags_in_any_case(cli, typed, plain):
    assert cli(*typed.split(), *DEMO).stdout == cli(*plain.split(), *DEMO).stdout != ""


def test_a_scheme_and_a_kind_in_any_case(cli):
    assert cli.rows("nodes", "--from", "DEMO:?nodes=3&clusters=1")
    assert "no PBS server" in cli("pbs", "NODES", *DEMO, status=2).stderr


@pytest.mark.parametrize("encoding", ["ascii", "utf-8-sig", "utf-16"])
def test_a_secret_as_any_shell_saves_it(tmp_path, encoding):
    (tmp_path / "token").write_bytes("hunter2\r\n".encode(encoding))
    assert read_secret("token", str(tmp_path / "token"), None) == "hunter2"


def test_slurms_days_and_hours():
    assert parse_request({"cpu": "1", "time": "2-12:30"}).time_limit_seconds == (60 * 60 + 30) * 60


def test_a_time_limit_without_a_unit_is_not_guessed():
    with pytest.raises(ConfigError, match="has no unit"):
        parse_request({"cpu": "1", "time": "480"})


@pytest.mark.parametrize("typed", ["a100:2", "A100=2", "2xa100", "2 x A100", "gpu:a100:2", "gpu/a100=2"])
def test_cards(typed):
    assert parse_request({"gpu": typed}).resources == {"gpu/a100": 2}


@pytest.mark.parametrize("typed", ["a100|v100", "nvidia.com/gpu=1"])
def test_what_is_no_model_is_refused_rather_than_not_found(typed):
    with pytest.raises(ConfigError, match="is not one model"):
        parse_request({"gpu": typed})


@pytest.mark.parametrize(
    ("address", "advice"),
    [
        ("demo:?nodes=1K", "nodes has a wrong value; give a whole number\n"),
        ("demo:?nodes=0", "give a whole number >= 1"),
        ("demo:?at=noon", "give a time such as"),
        ("k8s:?in_cluster=perhaps", "give true or false"),
    ],
)
def test_a_wrong_option_says_what_it_takes(cli, address, advice):
    assert advice in cli("--from", address, status=2).stderr
