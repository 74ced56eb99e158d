"""Seeded limits, reservations and requests for the Slurm with accounting."""

from typing import NamedTuple

from tests.support.slurm_accounting import USERS, manage

SETTINGS = (
    "AccountingStorageEnforce=limits,qos,safe",
    "PriorityType=priority/multifactor",
    "PriorityWeightQOS=5000",
    "PriorityWeightFairshare=1000",
    "PriorityCalcPeriod=600",
    "PreemptType=preempt/qos",
    "PreemptMode=CANCEL",
    "Licenses=solver:4",
)
ACCOUNTS = {"science": "root", "vision": "science", "speech": "science", "teaching": "root"}
MEMBERS = {"daemon": ("vision", "speech"), "bin": ("vision",), "sys": ("speech",), "games": ("teaching",)}
"""The first account is the default. The last of the users has none."""
QOS = {"normal": 10, "high": 100, "low": 1, "short": 0}
"""With their priorities. `short` is only for partitions."""

_FOR_ALL = {
    "GrpTRES": ("gres/gpu=3", "gres/gpu=5", "cpu=24", "mem=40G", "gres/gpu:a100=2", "billing=30", "node=3"),
    "GrpJobs": ("2", "4"),
    "GrpSubmit": ("3", "6"),
    "GrpTRESRunMins": ("cpu=5000", "gres/gpu=700"),
    "GrpTRESMins": ("cpu=9000", "gres/gpu=1100"),
    "GrpWall": ("400",),
    "MaxWall": ("100", "300"),
    "MaxTRES": ("gres/gpu=1", "gres/gpu=2", "cpu=7", "mem=12G", "node=1", "gres/gpu:a100=1"),
    "MaxTRESPerNode": ("gres/gpu=2", "cpu=8"),
    "MaxTRESMins": ("cpu=1000", "gres/gpu=250"),
}
_FOR_ASSOCIATIONS = _FOR_ALL | {"MaxJobs": ("1", "3"), "MaxSubmit": ("2", "4")}
_FOR_QOS = _FOR_ALL | {
    "MaxTRESPU": ("gres/gpu=2", "gres/gpu=4", "cpu=16", "mem=24G"),
    "MaxJobsPU": ("1", "3"),
    "MaxSubmitJobsPU": ("2", "5"),
    "MaxTRESPA": ("gres/gpu=3", "cpu=20"),
    "MaxJobsPA": ("2", "4"),
    "MaxSubmitJobsPA": ("4",),
    "MinTRES": ("cpu=4", "gres/gpu=1"),
}
_QOS_FLAGS = "DenyOnLimit", "OverPartQOS", "PartitionTimeLimit"


class Ask(NamedTuple):
    user: str
    sbatch: list[str]
    flags: list[str] | None
    """The same as `fit`'s flags, if they can say it."""


def enrol(slurm):
    manage(slurm, *(f"add qos {name}" for name in QOS if name != "normal"))
    manage(slurm, *(f"modify qos {name} set Priority={priority}" for name, priority in QOS.items()))
    manage(slurm, "modify qos normal,high set Preempt=low")
    manage(slurm, *(f"add account {name} parent={parent}" for name, parent in ACCOUNTS.items()))
    for user, accounts in MEMBERS.items():
        qos = "normal,low" if user == "games" else "normal,high,low"
        manage(slurm, *(f"add user {user} account={account} QOS={qos} DefaultQOS=normal" for account in accounts))
    manage(slurm, "add user sys account=speech partition=debug QOS=normal,low")


def set_rules(slurm, random, stack):
    """Sets limits, access rules and reservations, which the ExitStack takes back."""
    holders = [(f"qos {name}", _FOR_QOS) for name in QOS]
    holders += [(f"account {name}", _FOR_ASSOCIATIONS) for name in ACCOUNTS]
    holders += [(f"user {user} where account={accounts[0]}", _FOR_ASSOCIATIONS) for user, accounts in MEMBERS.items()]
    for holder, choices in random.sample(holders, 6):
        name = random.choice(sorted(choices))
        tres, equals, amount = random.choice(choices[name]).rpartition("=")
        manage(slurm, f"modify {holder} set {name}={tres}{equals}{amount}")
        stack.callback(manage, slurm, f"modify {holder} set {name}={tres}{equals}-1")
    flagged, flag = random.choice(sorted(QOS)), random.choice(_QOS_FLAGS)
    manage(slurm, f"modify qos {flagged} set Flags+={flag}")
    stack.callback(manage, slurm, f"modify qos {flagged} set Flags-={flag}")
    for rule, usual in random.sample(_PARTITION_RULES, 2):
        partition = f"PartitionName={random.choice(('batch', 'gpu'))}"
        slurm.run("scontrol", "update", partition, rule)
        stack.callback(slurm.run, "scontrol", "update", partition, usual)
    for name, nodes in ("first", ("cpu01", "cpu03", "gpu01")), ("second", ("cpu02", "gpu02", "gpu03")):
        start = random.choice(("now", "now+45minutes", "now+150minutes"))
        who = random.choice(("Users=daemon", "Accounts=science", "Accounts=teaching", "Users=-bin"))
        extra = random.choice(((), (), ("Flags=MAGNETIC",), ("Licenses=solver:2",)))
        details = f"StartTime={start}", "Duration=1000", f"Nodes={random.choice(nodes)}", who, *extra
        slurm.run("scontrol", "create", "reservation", f"ReservationName={name}", *details)
        stack.callback(slurm.run, "scontrol", "delete", f"ReservationName={name}")


_PARTITION_RULES = (
    ("QOS=short", "QOS="),
    ("AllowQos=normal,high", "AllowQos=ALL"),
    ("AllowAccounts=vision,speech", "AllowAccounts=ALL"),
    ("DefaultTime=80", "DefaultTime=80"),
    ("TRESBillingWeights=CPU=1,Mem=0.25G,GRES/gpu=4", "TRESBillingWeights="),
)


def random_ask(random, *, is_large=False):
    user = random.choice(USERS if random.random() < 0.2 else sorted(MEMBERS))
    partition = random.choice(("batch", "gpu", "gpu", "gpu", "debug" if not is_large else "batch"))
    cpus = random.choice((8, 12) if is_large else (1, 2, 2, 4, 8)) if partition != "debug" else 2
    gpus = random.choice((2, 2, 4) if is_large else (1, 1, 2, 3)) if partition == "gpu" else 0
    model = random.choice(("", "a100", "a100", "v100" if gpus < 3 else "")) if gpus else ""
    minutes = random.choice((20, 25) if partition == "debug" else (20, 70, 120, 240))
    memory, nodes = random.choice((2, 4, 8, 16)), random.choice((1, 1, 1, 1, 2))
    sbatch = [f"--partition={partition}", f"--nodes={nodes}", f"--cpus-per-task={cpus}"]
    flags = ["--queue", partition, "--nodes", nodes, "--cpu", cpus]
    if gpus:
        sbatch.append(f"--gres=gpu:{model}:{gpus}" if model else f"--gres=gpu:{gpus}")
        flags += ["--gpu", f"{model}:{gpus}" if model else gpus]
    optional = {
        "mem": (0.9, f"{memory}G"),
        "time": (0.9, minutes),
        "qos": (0.4, random.choice(("high", "low", "low"))),
        "account": (0.15, random.choice(("vision", "speech"))),
    }
    given = {name: value for name, (chance, value) in optional.items() if random.random() < chance}
    for name, value in given.items():
        sbatch.append(f"--{name}={value}")
        flags += [f"--{name}", f"{value}m" if name == "time" else value]
    only_in_scripts = [
        f"--licenses=solver:{random.choice((1, 3))}",
        "--reservation=first",
        "--array=1-3%1",  # A yes needs all the tasks that may run at once, and the trial sees only the first.
        "--exclusive",
    ]
    if random.random() < 0.25:
        return Ask(user, [*sbatch, random.choice(only_in_scripts[:2] if is_large else only_in_scripts)], None)
    # Flags leave memory and time to the lines, and never take a MIG slice, so their no is not the script's.
    is_alike = {"mem", "time"} <= given.keys() and (model or not gpus)
    return Ask(user, sbatch, flags if is_alike else None)
