"""Mesos records to a Snapshot. Live replies, saved files and captures all come through here."""

import shlex
from collections.abc import Iterable, Iterator, Sequence
from urllib.parse import quote

from clustertop.model import Amounts, Gap, Job, Ledger, Node, Notice, Snapshot, Viewer, add_amounts, totals_of
from clustertop.model.text import counted, natural_key, some_of
from clustertop.sources.mesos import wire
from clustertop.sources.mesos.convert import agents, roles
from clustertop.sources.mesos.convert.agents import Tenancy
from clustertop.sources.mesos.convert.resources import Translator
from clustertop.sources.mesos.convert.tasks import Jobs, is_running
from clustertop.sources.mesos.convert.usage import MEASURED, use_by_executor
from clustertop.sources.mesos.wire.replies import lists_tasks


def convert(records: wire.Records) -> Snapshot:
    states = [records.master] if records.master else records.agents
    frameworks = [framework for state in states for framework in state.frameworks or ()]
    translator = Translator(records.resource_names)
    jobs = Jobs(translator, frameworks)
    if records.master:
        nodes = list(_from_master(records, records.master, jobs, translator))
    else:
        nodes = list(_from_agents(records, jobs, translator))
    for framework in (*frameworks, *(each for state in states for each in state.completed_frameworks)):
        executors = *framework.completed_executors, *framework.executors
        ended = [task for executor in executors for task in executor.completed_tasks]
        jobs.add_finished(framework, framework.completed_tasks + ended)
    nodes.sort(key=lambda node: natural_key(node.name))

    mentioned = {role for each in frameworks for role in (each.role, *each.roles) if role}
    mentioned.update(*(node.queues for node in nodes), *{job.queues for job in jobs.by_id.values()})
    has_jobs = records.master is None or lists_tasks(records.master)
    return Snapshot(
        scheduler="mesos",
        version=states[0].version if states else None,
        observed_at=records.observed_at,
        viewer=Viewer(user=records.user) if records.user else None,
        shows_waiting=False,
        warnings=(*records.notices, *_gaps(states, has_jobs), *_doubts(records, nodes, jobs)),
        totals=totals_of(nodes),
        nodes=tuple(nodes),
        jobs=tuple(jobs.by_id.values()) if has_jobs else None,
        queues=roles.queues(records.roles, mentioned, translator),
    )


def _from_master(records: wire.Records, master: wire.State, jobs: Jobs, translator: Translator) -> Iterator[Node]:
    registered = {agent.id or agent.hostname: agent for agent in master.slaves or ()}
    taken = {agents.endpoint(agent) for agent in registered.values()}
    absent = [a for a in master.recovered_slaves if a.id not in registered and agents.endpoint(a) not in taken]
    listed = [*registered.values(), *absent]
    names = agents.node_names(listed)
    name_of = {agent.id: name for agent, name in zip(listed, names, strict=True)}
    for framework in master.frameworks or ():
        for task in (*(framework.tasks or ()), *framework.unreachable_tasks):
            jobs.add(framework, task, name_of.get(task.slave_id, task.slave_id))

    plan = records.maintenance or wire.Maintenance()
    down = {(each.hostname or each.ip or "").lower(): each for each in plan.down_machines}
    maintenance = {
        (each.id.hostname or each.id.ip or "").lower(): agents.MAINTENANCE_PLANNED for each in plan.draining_machines
    }
    maintenance |= dict.fromkeys(down, agents.MAINTENANCE_DOWN)
    add_up = any(agent.used_resources is None for agent in registered.values()) and _tasks_are_all(master, translator)
    for number, (agent, name) in enumerate(zip(listed, names, strict=True)):
        standing, tenancy = agents.RECOVERED, Tenancy(None)
        if number < len(registered):
            standing, tenants = agents.standing_of(agent, maintenance), jobs.on_node.get(name, ())
            tenancy = Tenancy(None, tenants, agents.unreserved_in_use(agent, translator))
            if agent.used_resources is not None:
                tenancy.allocated = translator.held(agent.used_resources)
            elif add_up:
                tenancy.allocated = _added(job.requested for job in tenants)
        command = _curl(records, f"/slaves?slave_id={quote(agent.id)}")
        yield agents.convert_agent(agent, name, standing, tenancy, translator, command)

    hosts = {"", *(agent.hostname.lower() for agent in listed)}
    for host in down.keys() - hosts:  # Mesos has removed their agents, so what they have is not known
        off = agents.MAINTENANCE_DOWN
        yield Node(name=host, address=down[host].ip, state=off.state, native_state=off.native, reason=off.reason)
    for name, problem in {each.name: each.problem for each in master.unreadable if each.kind == "agent"}.items():
        if name not in names and name not in down:
            unknown = dict.fromkeys(
                ("cpu", "memory"), Ledger.of(total=None, allocatable=None, allocated=None, usable=False)
            )
            yield Node(name=name, state="unknown", reason=Notice("unreadable", problem), resources=unknown)


def _tasks_are_all(master: wire.State, translator: Translator) -> bool:
    """The oldest masters give no use per agent. Tasks can stand in if they explain all that each framework holds."""
    if not lists_tasks(master) or master.unreadable or any(map(is_running, master.orphan_tasks)):
        return False
    for framework in master.frameworks or ():
        live = [task.resources for task in framework.tasks or () if is_running(task)]
        held = _added(None if each is None else translator.held(each) for each in live)
        if held is None or framework.used_resources is None:
            return False
        used = translator.held(framework.used_resources)
        if any(held.get(key) != used.get(key) for key in ("cpu", "memory")):
            return False
    return True


def _from_agents(records: wire.Records, jobs: Jobs, translator: Translator) -> Iterator[Node]:
    measured = use_by_executor(records.samples or (), records.agents)
    for state, name in zip(records.agents, agents.node_names(records.agents), strict=True):
        held: list[Amounts | None] = [None for each in state.unreadable if each.kind != "task"]
        used: dict[str, int | None] = dict.fromkeys(MEASURED, None if records.samples is None or held else 0)
        for framework in state.frameworks or ():
            for executor in framework.executors:
                held.append(None if executor.resources is None else translator.held(executor.resources))
                use = measured.get((framework.id, executor.id))
                if use or executor.tasks or not executor.queued_tasks:  # else it has not started
                    add_amounts(used, {key: (use or {}).get(key) for key in MEASURED})
                tasks = executor.tasks + executor.queued_tasks
                for task in tasks:
                    jobs.add(framework, task, name, use if len(tasks) == 1 else None)
        unreserved = state.unreserved_resources_allocated
        tenancy = Tenancy(
            _added(held), jobs.on_node.get(name, ()), None if unreserved is None else translator.held(unreserved), used
        )
        standing = agents.ACTIVE if state.master_hostname else agents.UNREGISTERED
        standing = agents.DRAINING if state.drain_config else standing
        yield agents.convert_agent(state, name, standing, tenancy, translator, _curl(records, "/state"))


def _added(parts: Iterable[Amounts | None]) -> Amounts | None:
    total: dict[str, int | None] = {}
    for part in parts:
        if part is None:
            return None
        add_amounts(total, part)
    return total


def _curl(records: wire.Records, path: str) -> str | None:
    return f"curl -sL {shlex.quote(records.url + path)}" if records.url else None


def _gaps(states: Sequence[wire.State], has_jobs: bool) -> Iterator[Notice]:
    if not has_jobs:
        yield Gap.JOBS_MISSING.notice("the saved output has no tasks; save `curl -L MASTER:5050/state`")
    unreadable = [each for state in states for each in state.unreadable]
    for kind in dict.fromkeys(each.kind for each in unreadable):
        found = [each for each in unreadable if each.kind == kind]
        names = some_of([each.name for each in found], 10)
        gap = Gap.NODES_INCOMPLETE if kind == "agent" else Gap.JOBS_INCOMPLETE
        yield gap.notice(f"cannot read the {kind} {names} ({found[0].problem}), so what depends on it is unknown")


def _doubts(records: wire.Records, nodes: Sequence[Node], jobs: Jobs) -> Iterator[Notice]:
    listed = {node.name for node in nodes}
    if strays := [f"{job.id} on {name}" for name, held in jobs.on_node.items() if name not in listed for job in held]:
        yield Notice("job_on_unknown_node", f"in no total, because the agent is not listed: {some_of(strays)}")
    if bad := [*_nodes_with_bad_amounts(nodes), *_jobs_with_bad_amounts(jobs.by_id.values())]:
        yield Notice("unreadable_record", f"not a valid amount in {some_of(bad, 10)}, so that figure is unknown")
    if unsure := [node.name for node in nodes if _restriction_is_unknown(node)]:
        message = f"how much of what is free on {some_of(unsure)} is reserved is unknown"
        yield Notice("reservations_unknown", f"{message}; a master's /slaves tells, from Mesos 1.0 on")
    if master := records.master:
        if master.unreachable_slaves >= 1:
            message = f"not listed or counted: {counted(int(master.unreachable_slaves), 'unreachable agent')}"
            yield Notice("unreachable_agents", message)
        if orphans := sum(map(is_running, master.orphan_tasks)):
            message = f"not listed: {counted(orphans, 'task')} whose framework has not registered again"
            yield Notice("orphan_tasks", message)


def _restriction_is_unknown(node: Node) -> bool:
    unknown = (key for key, ledger in node.resources.items() if ledger.free and ledger.restricted is None)
    return any(not node.resource_info[key].incidental for key in unknown)


def _nodes_with_bad_amounts(nodes: Iterable[Node]) -> Iterator[str]:
    for node in nodes:
        ledgers = node.resources.values() if node.resource_info else ()
        tells_use = any(ledger.allocated is not None for ledger in ledgers)
        if any(ledger.total is None or (tells_use and ledger.allocated is None) for ledger in ledgers):
            yield f"the agent {node.name}"


def _jobs_with_bad_amounts(jobs: Iterable[Job]) -> Iterator[str]:
    return (f"the task {job.id}" for job in jobs if job.requested and None in job.requested.values())
