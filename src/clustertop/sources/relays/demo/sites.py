"""What the invented clusters are made of."""

from dataclasses import dataclass
from typing import Literal

from clustertop.model import NodeState
from clustertop.model.keys import WHOLE_DEVICES, class_of, model_of

_HOUR, _DAY = 3600, 86_400


@dataclass(frozen=True)
class Hardware:
    prefix: str
    nodes: int
    cores: int
    memory_gib: int
    key: str | None = None
    cards: int = 0
    card_gib: int = 0
    has_gang: bool = False

    @property
    def is_divisible(self) -> bool:
        """Whether jobs take more or less of it. Of slices and shares, each job takes one."""
        return not self.key or class_of(self.key) in WHOLE_DEVICES

    @property
    def queue(self) -> str:
        return (model_of(self.key) or class_of(self.key)).partition("-")[0] if self.key else "cpu"


@dataclass(frozen=True)
class Trouble:
    """An outage that comes round again. It first began `first` seconds into 1970, whose first day was a Thursday."""

    nodes: tuple[str, ...]
    state: NodeState
    reason: str
    first: int
    every: int
    seconds: int

    def next_start(self, moment: int) -> int:
        """When the first one begins that has not ended by then."""
        return self.first + ((moment - self.first - self.seconds) // self.every + 1) * self.every


@dataclass(frozen=True)
class Site:
    name: str
    scheduler: str
    hardware: tuple[Hardware, ...]
    load: float
    """The chance that a slot on a node holds a job, on average over the day."""
    limits: Literal["namespaces", "accounts", "users"]
    """What its GPUs are rationed by."""
    data_reason: tuple[str, str]
    """The scheduler's code and message for a job that has room, but waits for its data."""
    limit_reason: tuple[str, str] = ("", "")
    """The scheduler's code and message for a job that waits on such a limit."""
    pods: bool = False
    """If true, jobs are pods in namespaces. Otherwise they are users' jobs, in a queue for each kind of hardware."""
    troubles: tuple[Trouble, ...] = ()
    seed: int = 0
    """It was picked so that the moment which the manual shows has an example of everything."""
    measures_gpus: bool = False
    has_gap: bool = False
    """Whether its past has some hours in which it could not be read."""


MAINTENANCE = Trouble(("v3", "v4"), "draining", "maintenance", first=8 * _HOUR, every=7 * _DAY, seconds=4 * _HOUR)
_SECOND_RACK = "a9", "a10", "v1", "v2", "v3", "v4", "c1", "c2"
_POWER_FAILURE = Trouble(_SECOND_RACK, "down", "power failure", first=26 * _HOUR, every=29 * _DAY, seconds=7 * _HOUR)
_FLAPPING = Trouble(("c7",), "down", "not responding", first=2 * _HOUR, every=7 * _HOUR, seconds=1200)
SITES = (
    Site(
        "demo-train",
        "kubernetes",
        (
            Hardware("h100-", 8, 112, 2048, "gpu/h100-80gb-hbm3", 8, 80),
            Hardware("l4-", 4, 48, 192, "gpu/l4", 4, 24),
            Hardware("a100-", 4, 32, 256, "gpu/a100-pcie-40gb", 2, 40, has_gang=True),
            Hardware("t4-", 1, 16, 64, "gpu-shared/t4", 8, 16),
            Hardware("mig-", 1, 64, 512, "gpu-mig/1g.10gb", 14, 10),
            Hardware("cpu-", 3, 64, 256),
        ),
        load=0.8,
        limits="namespaces",
        data_reason=("Unschedulable", "pod has unbound immediate PersistentVolumeClaims"),
        pods=True,
        seed=78,
    ),
    Site(
        "demo-hpc",
        "slurm",
        (
            Hardware("a", 10, 64, 512, "gpu/a100-sxm4-80gb", 4, 80),
            Hardware("v", 4, 40, 384, "gpu/v100-sxm2-32gb", 4, 32),
            Hardware("c", 12, 128, 512),
        ),
        load=0.72,
        limits="accounts",
        data_reason=("BurstBufferStageIn", "its input files are still being copied"),
        limit_reason=("QOSMaxGRESPerUser", "its user has reached a limit on GPUs"),
        troubles=(_POWER_FAILURE, _FLAPPING, MAINTENANCE),
        seed=79,
        measures_gpus=True,
    ),
    Site(
        "demo-lab",
        "openpbs",
        (
            Hardware("rtx", 4, 32, 256, "gpu/rtx-4090", 4, 24),
            Hardware("npu", 2, 192, 1536, "npu/ascend910", 8, 32),
            Hardware("t", 2, 16, 128, "gpu/t4", 2, 16),
        ),
        load=0.5,
        limits="users",
        data_reason=("stagein", "its input files are still being copied"),
        limit_reason=("max_run_res", "its user has reached the queue's limit on GPUs"),
        seed=373,
        has_gap=True,
    ),
)
TEAMS = "vision", "speech", "nlp", "robotics", "chem", "biochem"
FACULTIES = {"computing": TEAMS[:4], "sciences": TEAMS[4:]}
FACULTY_OF = {team: faculty for faculty, teams in FACULTIES.items() for team in teams}
USERS = [*(f"user{number:02}" for number in range(1, 12)), "user1"]
"""They are dealt out to the teams in turn. As on real clusters, some names are part of others."""
COURSE, COURSE_TEAM = "course", "robotics"
PROJECTS = "atlas", "atlas-v2", "beacon", "comet"
GANG_SIZE = 4
QOS = "normal"
TASKS = "pretrain", "finetune", "eval", "notebook", "sweep", "simulate", "serve", "embed"
OUTAGES: tuple[tuple[NodeState, str], ...] = (
    ("draining", "firmware update"),
    ("down", "not responding"),
    ("draining", "ECC errors"),
)
