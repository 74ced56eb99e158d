"""A site's hub and its floor on the interval, as the users of a login node meet them."""

import grp
import pwd
from pathlib import Path

import pytest

from clustertop.config import file as config_file
from clustertop.config.file import load_config
from clustertop.config.resolver import Resolver
from clustertop.fleet.monitor import Monitor
from clustertop.fleet.refreshing import RefreshPolicy
from clustertop.model import ConfigError, Viewer
from clustertop.transport.retry import RetryPolicy
from tests.support import serve
from tests.support.login_node import COMMANDS, questions_asked, site_config
from tests.support.programs import free_port
from tests.support.slurm import slurm_cluster

CAMPUS = str(Path(__file__).parents[1] / "data/slurm/campus")
GROUP = grp.getgrgid(pwd.getpwnam("daemon").pw_gid).gr_name


@pytest.fixture
def etc():
    return config_file.SYSTEM_PATH


@pytest.fixture
def log_in(monkeypatch):
    def log_in(user, *groups):
        viewer = Viewer(user=user, groups=groups or (user,))
        monkeypatch.setattr("clustertop.sources.relays.hub.client.local_viewer", lambda: viewer)

    return log_in


@pytest.fixture(scope="module")
def slurm():
    with slurm_cluster(f"PartitionName=members Nodes=cpu04 AllowGroups={GROUP}") as slurm:
        yield slurm


@pytest.fixture(scope="module")
def job(slurm):
    return slurm.submit("--hold")


@pytest.fixture(scope="module")
def hub(slurm, job, tmp_path_factory):
    with serve.program(tmp_path_factory.mktemp("hub"), "--from", slurm.address, "--interval", "1h") as hub:
        hub.wait_for_reads()
        yield hub


def _cost(cli, slurm, *lines):
    before = questions_asked(slurm)
    for line in lines:
        done = cli(*line.split(), status=None, env={"SLURM_CONF": str(slurm.conf)})
        assert done.exit_code in (0, 1, 3), done.stderr
    return questions_asked(slurm) - before


def test_without_a_hub_a_command_asks_the_controller(cli, slurm):
    assert _cost(cli, slurm, "queues") > 0


def test_with_a_hub_no_command_does(cli, slurm, job, hub, etc):
    etc.write_text(site_config(hub.url))
    assert _cost(cli, slurm, *(line.format(job=job) for line in COMMANDS)) == 0
    assert [row["id"] for row in cli.rows("jobs")] == [job]


def test_a_dead_hub_sends_nobody_to_the_controller(cli, slurm, job, etc):
    etc.write_text(site_config(f"http://127.0.0.1:{free_port()}"))
    assert _cost(cli, slurm, *(line.format(job=job) for line in COMMANDS)) == 0
    assert "site is down" in cli("jobs", status=3).stderr


@pytest.mark.parametrize(("groups", "verdict"), [((GROUP,), "yes"), (("guests",), "no")])
def test_each_user_is_judged_by_their_own_groups(cli, hub, etc, log_in, groups, verdict):
    etc.write_text(site_config(hub.url))
    log_in("daemon", *groups)
    assert cli.json("fit", "--cpu", "1", "--queue", "members", status=None)["verdict"] == verdict


def test_each_user_is_judged_by_their_own_limits(cli, etc, log_in):
    asked, verdicts = ("fit", "--gpu", "2", "--time", "1h"), set()
    with serve.site(*serve.read(CAMPUS)) as hub:
        etc.write_text(site_config(hub.url))
        for user in "amara", "bjorn", "chiyo", "dmitri":
            log_in(user)
            direct = cli.json(*asked, "--from", CAMPUS, "--as", user, "--as-group", user, status=None)["verdict"]
            assert cli.json(*asked, status=None)["verdict"] == direct
            assert {job["user"] for job in cli.json("why", "--mine")["jobs"]} == {user}
            verdicts.add(direct)
    assert {"yes", "no"} <= verdicts


def test_wait_learns_from_a_hub_how_a_job_ended(cli, slurm, tmp_path, monkeypatch):
    monkeypatch.setattr("clustertop.answers.wait.LOOKING_AGAIN", RetryPolicy(first=0.5, longest=0.5))
    commands = {"true": 0, "exit 7": 1}
    with serve.program(tmp_path, "--from", slurm.address, "--interval", "2") as hub:
        hub.wait_for_reads()
        sbatch = "sbatch", "--parsable", "--mem=1G", "-o", "/dev/null", "--wrap"
        jobs = {slurm.run(*sbatch, f"sleep 2; {command}").strip(): status for command, status in commands.items()}
        for job, status in jobs.items():
            answer = cli.json("wait", job, "--max-wait", "2m", "--from", f"clustertop+{hub.url}", status=status)
        assert answer["exit_code"] == 7


@pytest.fixture
def own_config():
    config_file.user_path().parent.mkdir(parents=True)
    return config_file.user_path()


@pytest.mark.parametrize(("own", "floor"), [("", 60), ("min_interval = 1", 60), ('min_interval = "2m"', 120)])
@pytest.mark.parametrize("is_named", [False, True])
def test_a_user_can_only_raise_the_floor(etc, own_config, own, floor, is_named):
    etc.write_text("min_interval = 60")
    own_config.write_text(own)
    assert load_config(own_config if is_named else None).min_interval == floor


def test_a_wrong_floor_is_named(etc):
    etc.write_text("min_interval = -1")
    with pytest.raises(ConfigError, match="min_interval is -1"):
        load_config()


@pytest.mark.parametrize(("address", "asked", "interval"), [("local:", 1, 60), ("local:", None, 60), ("demo:", 5, 5)])
def test_the_floor_holds_for_real_clusters_whatever_the_flag_says(etc, address, asked, interval):
    etc.write_text("min_interval = 60")
    assert RefreshPolicy.for_sources(Resolver(load_config()).entries([address]), asked).interval == interval


def test_asking_for_a_refresh_does_not_get_past_the_floor(etc):
    readings = []
    with serve.site(*serve.read(CAMPUS)) as hub:
        etc.write_text(site_config(hub.url, 'min_interval = "1h"'))
        monitor = Monitor(Resolver(load_config()).entries([]), 1)
        monitor.subscribe(readings.append)
        monitor.read_once()
        monitor.read_once()
        monitor.stop()
    assert len(readings) == 1


def test_a_server_is_held_to_the_floor(tmp_path):
    (tmp_path / "config.toml").write_text("min_interval = 90")
    with serve.program(tmp_path, "--config", str(tmp_path / "config.toml"), "--from", CAMPUS, "--interval", "1") as hub:
        assert "each cluster every 90 s" in hub.log
