"""Seeded queues under limits and priority tiers, and when their jobs really start if each runs to its time limit."""

from tests.support.slurm_accounting import manage, settle

SETTINGS = "AccountingStorageEnforce=limits,qos", "PriorityType=priority/multifactor", "PriorityWeightQOS=5000"
MEMBERS = {"daemon": "vision", "bin": "vision", "sys": "speech", "games": "speech"}
_LIMITS = (
    ("account science", "GrpTRES", ("gres/gpu=5", "cpu=96")),
    ("account vision", "GrpTRES", ("gres/gpu=4", "cpu=48")),
    ("account speech", "GrpJobs", ("3", "4")),
    ("user daemon", "MaxJobs", ("1", "2")),
    ("user sys", "GrpTRES", ("gres/gpu=2", "cpu=32")),
    ("qos normal", "MaxTRESPU", ("gres/gpu=4", "cpu=32")),
    ("qos high", "MaxJobsPU", ("1",)),
    ("qos high", "MaxTRES", ("cpu=12", "gres/gpu=2")),
)


def enrol(slurm):
    manage(slurm, "add qos high Priority=100", "add account science", "add account vision,speech parent=science")
    for user, account in MEMBERS.items():
        manage(slurm, f"add user {user} account={account} QOS=normal,high DefaultQOS=normal")
    slurm.run("scontrol", "create", "PartitionName=urgent", "Nodes=cpu[01-03]", "PriorityTier=5")


def set_limits(slurm, rng, stack):
    """The ExitStack takes them back."""
    for holder, name, choices in rng.sample(_LIMITS, 3):
        tres, equals, amount = rng.choice(choices).rpartition("=")
        manage(slurm, f"modify {holder} set {name}={tres}{equals}{amount}")
        stack.callback(manage, slurm, f"modify {holder} set {name}={tres}{equals}-1")


def fill(slurm, rng):
    for _ in range(rng.randint(18, 22)):
        if rng.random() < 0.65:
            partition = rng.choice(["batch", "batch", "batch", "urgent"])
            size = rng.choice([["-c", 8], ["-c", 12], ["-c", 16], ["-c", 16], ["-N", 2, "--ntasks-per-node", 14]])
        else:
            partition, size = "gpu", ["-c", 4, f"--gres=gpu:{rng.choice(['a100:2', 'a100:2', 'a100:4', 'v100:2'])}"]
        options = "-p", partition, "-t", rng.randint(20, 240), "--qos", rng.choice(["normal"] * 3 + ["high"])
        slurm.submit(*options, *size, f"--nice={rng.randint(0, 1000)}", user=rng.choice(sorted(MEMBERS)))


def real_starts(slurm):
    """After how many minutes each waiting job starts. One that never does is left out.

    Hours pass in seconds: the job that is nearest to its limit is ended, and the others' limits are cut by as much.
    """
    starts, clock, waiting = {}, 0, {job for job, state in slurm.states().items() if state == "PENDING"}
    while waiting and (left := _minutes_left(slurm)):
        step = min(left.values())
        clock += step
        for job in (job for job in left if left[job] > step):
            slurm.run("scontrol", "update", f"JobId={job}", f"TimeLimit={left[job] - step}")
        slurm.cancel(*(job for job in left if left[job] == step))
        settle(slurm)
        started = waiting.intersection(_minutes_left(slurm))
        starts |= dict.fromkeys(started, clock)
        waiting -= started
    return starts


def _minutes_left(slurm):
    rows = (line.split() for line in slurm.run("squeue", "-a", "-h", "-t", "RUNNING", "-o", "%i %l").splitlines())
    return {job: sum(int(part) * 60**at for at, part in enumerate(limit.split(":")[-2::-1])) for job, limit in rows}
