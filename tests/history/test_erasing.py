"""`--keep`, and forgetting a person."""

import zlib
from contextlib import suppress

from sqlalchemy import select

from clustertop.history import schema
from clustertop.history.erasing import drop_before, forget_user
from clustertop.history.moments import reports_at
from clustertop.history.store import Store
from clustertop.history.writer import Writer
from clustertop.model import Access, Device, Gap, Limit, Notice, Queue, Viewer
from clustertop.model.site_rules import Membership, SiteRules
from tests.support.recording import at, busy_snapshot, job, minute_of, node, record, row_counts, snapshot, stored_runs

PERSON = "zelda"


def everywhere(minute):
    card = Device(key="gpu/l4", state="allocated", job_ids=(f"{PERSON}-1",))
    theirs = job(f"{PERSON}-1", user=PERSON, name=f"{PERSON}s-job", labels={"owner": PERSON})
    return snapshot(
        minute,
        theirs,
        job("2"),
        nodes=[node(state="draining", reason=Notice("drain", f"kept for {PERSON}"), devices=(card,))],
        viewer=Viewer(user=PERSON, groups=(PERSON,)),
        queues=(Queue(name="gpu", state="open", access=Access(users=("ana", PERSON))),),
        limits=(Limit(scope="qos", owner="normal", per="user", subject=PERSON, resource="gpu", bound=4, used=2),),
        site_rules=SiteRules(memberships=(Membership(user=PERSON, account="nlp", variant="nlp"),)),
    )


def all_contents(store):
    contents = (
        [path.read_bytes() for path in store.location.path.parent.glob("*.db*") if path.is_file()]
        if store.location.path
        else []
    )
    with store.transaction() as connection:
        for table in schema.metadata.tables.values():
            for value in (value for row in connection.execute(select(table)) for value in row):
                with suppress(zlib.error, TypeError):
                    value = zlib.decompress(value)
                contents.append(repr(value).encode())
    return b"\n".join(contents)


def test_a_forgotten_name_is_nowhere_and_the_others_stay(writer, location):
    record(writer, snapshot(0), everywhere(5), snapshot(10, job("2")))
    assert PERSON.encode() in all_contents(writer.store)
    with Store(location, writes=True) as other:
        assert forget_user(Writer(other), PERSON) == {"lab": 1}
    assert PERSON.encode() not in all_contents(writer.store)
    then = reports_at(writer.store, at(5))[0].snapshot
    assert then.jobs == (job("2"),)
    assert then.queues[0].access.users == ("ana", "(forgotten)")
    assert then.totals == everywhere(5).totals


def test_a_running_recorder_goes_on_after_somebody_was_forgotten(writer, location):
    record(writer, everywhere(0))
    with Store(location, writes=True) as other:
        forget_user(Writer(other), PERSON)
    record(writer, everywhere(1))
    assert reports_at(writer.store, at(1))[0].snapshot == everywhere(1)


def test_keep_drops_the_old_and_leaves_every_later_moment_whole(writer):
    record(writer, *map(busy_snapshot, range(40)))
    before = row_counts(writer.store)
    drop_before(writer, 1, at(32.5))
    record(writer, busy_snapshot(40))
    for minute in 32.5, 33, 39, 40:
        (report,) = reports_at(writer.store, at(minute))
        assert report.status == "ok"
        assert report.snapshot == busy_snapshot(int(minute))
    assert reports_at(writer.store, at(31))[0].status == "down"
    assert min(minute_of(run.ended_at) for run in stored_runs(writer.store) if run.ended_at) == 33
    assert row_counts(writer.store)["spans"] < before["spans"] / 2


def test_people_whose_names_contain_the_forgotten_one_stay_as_they_are(writer):
    others = "ana-maria", "ana.b", "ana_2", "jo.ana", "banana"
    queues = (Queue(name="gpu", state="open", access=Access(users=others)),)
    theirs = [job(f"{user}-1", user=user) for user in others]
    record(writer, snapshot(0, job("ana-1"), *theirs, queues=queues))
    forget_user(writer, "ana")
    assert reports_at(writer.store, at(0))[0].snapshot == snapshot(0, *theirs, queues=queues)


def test_keep_drops_runs_that_partial_reads_never_ended(writer):
    hidden = (Gap.JOBS_INCOMPLETE.notice("some jobs are hidden"),)
    record(writer, snapshot(0, job("1"), job("2"), warnings=hidden), snapshot(5, job("2"), warnings=hidden))
    drop_before(writer, 1, at(10))
    assert [run.job_id for run in stored_runs(writer.store)] == ["2"]
