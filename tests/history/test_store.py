"""Opening a store: what is created, and what is refused."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import text

from clustertop.history import schema, sqlite
from clustertop.history.location import NoStoreError, StoreError, locate
from clustertop.history.store import Store
from clustertop.model import ClustertopError, ConfigError
from tests.support.postgresql import PASSWORD
from tests.support.programs import wait_for


def create(location):
    Store(location, writes=True).close()


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_migrations_make_the_tables_of_the_schema(location):
    create(location)
    with Store(location) as store, store.transaction() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": schema.FORMAT_TABLE})
        assert compare_metadata(context, schema.metadata) == []
        assert connection.execute(text("SELECT * FROM jobs")).all() == []


def test_a_new_file_gets_its_journal_mode_although_another_recorder_is_writing(tmp_path, monkeypatch):
    (path := tmp_path / "history.db").touch()
    backend = sqlite.SqliteBackend(locate(str(path)), path, writes=True)
    with closing(backend), closing(sqlite3.connect(path, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        monkeypatch.setattr("time.sleep", lambda seconds: other.rollback())
        backend.prepare_for_writing()
    with closing(sqlite3.connect(path)) as later:
        assert later.execute("PRAGMA journal_mode").fetchone() == ("wal",)


def test_recorders_that_start_together_create_it_once(location):
    with ThreadPoolExecutor() as pool:
        list(pool.map(create, [location] * 4))
    with Store(location) as store, store.transaction() as connection:
        assert connection.execute(text(f"SELECT * FROM {schema.FORMAT_TABLE}")).all() == [("1",)]


def test_a_recorder_that_was_killed_before_it_made_a_table_leaves_a_usable_file(tmp_path):
    with closing(sqlite3.connect(tmp_path / "history.db")) as connection:
        connection.executescript("BEGIN IMMEDIATE; COMMIT")
    assert (tmp_path / "history.db").stat().st_size
    create(locate(tmp_path / "history.db"))


def test_a_reader_creates_nothing(location, tmp_path):
    with pytest.raises(NoStoreError, match="clustertop record"):
        Store(location)
    assert files_in(tmp_path) == {}


def test_a_reader_cannot_write(location):
    create(location)
    with Store(location) as store, pytest.raises(StoreError), store.transaction() as connection:
        connection.execute(schema.runs.delete())


@pytest.mark.parametrize("writes", [False, True])
def test_a_newer_store_is_refused_and_left_alone(location, tmp_path, writes):
    with Store(location, writes=True) as store, store.transaction() as connection:
        connection.execute(text(f"UPDATE {schema.FORMAT_TABLE} SET version_num = '99'"))
    before = files_in(tmp_path)
    with pytest.raises(StoreError, match=r"format 99.*upgrade clustertop"):
        Store(location, writes=writes)
    assert files_in(tmp_path) == before


def another_programs_database(path):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript("PRAGMA journal_mode = WAL; CREATE TABLE runs (id)")


def truncated_store(path):
    create(locate(path))
    path.write_bytes(path.read_bytes()[:5000])


@pytest.mark.parametrize("writes", [False, True])
@pytest.mark.parametrize(
    ("make", "message"),
    [
        (another_programs_database, "not a clustertop history"),
        (lambda path: path.write_text("my notes\n" * 100), "not a clustertop history"),
        (lambda path: path.write_text("x"), "not a clustertop history"),
        (lambda path: path.mkdir(), "not a clustertop history"),
        (truncated_store, "is damaged"),
    ],
)
def test_a_foreign_or_damaged_file_is_refused_and_left_alone(tmp_path, make, message, writes):
    make(tmp_path / "file")
    before = files_in(tmp_path)
    with pytest.raises(StoreError, match=message):
        Store(locate(tmp_path / "file"), writes=writes)
    assert files_in(tmp_path) == before


def test_another_programs_postgresql_database_is_refused(postgresql):
    url = postgresql.new_database()
    postgresql.execute("CREATE TABLE invoices (id int)", url.rpartition("/")[2])
    with pytest.raises(StoreError, match="not a clustertop history"):
        create(locate(url))


def test_only_its_owner_can_read_any_of_its_files(tmp_path):
    with Store(locate(tmp_path / "state/history.db"), writes=True) as store, store.transaction():
        modes = {path.name: path.stat().st_mode & 0o077 for path in tmp_path.rglob("*")}
    assert "history.db-wal" in modes
    assert set(modes.values()) == {0}


def test_on_a_network_file_system_there_is_no_wal_and_one_host(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite, "is_on_network", lambda path: True)
    location = locate(tmp_path / "history.db")
    with Store(location, writes=True) as store, store.transaction() as connection:
        assert connection.scalar(text("PRAGMA journal_mode")) == "delete"
    monkeypatch.setattr("socket.gethostname", lambda: "login2")
    with pytest.raises(StoreError, match="network file system"):
        create(location)
    Store(location).close()


def test_a_lease_is_one_recorders_until_it_ends(location):
    def takes_lease(store):
        with store.transaction() as connection:
            return store.backend.take_lease(connection, 1)

    with Store(location, writes=True) as second:
        with Store(location, writes=True) as first:
            assert takes_lease(first)
            assert not takes_lease(second)
            assert takes_lease(first)
        assert wait_for("the lease", lambda: takes_lease(second))


@pytest.mark.parametrize(
    "form",
    [
        "postgresql://owner:wrong-{secret}@127.0.0.1:{port}/postgres",
        "postgresql://owner:{secret}@127.0.0.1:{port}/missing",
        "postgresql://owner@127.0.0.1:{port}/missing?password={secret}",
        "postgresql://owner:a@{secret}@127.0.0.1:{port}/postgres",
        "postgresql://owner:%{secret}@127.0.0.1:{port}/postgres",
        "mysql://owner:{secret}@127.0.0.1:{port}/postgres",
        "host=127.0.0.1 password={secret}",
    ],
)
def test_no_message_has_the_password(postgresql, form):
    with pytest.raises(ClustertopError) as raised:
        Store(locate(form.format(secret=PASSWORD, port=postgresql.port)))
    assert PASSWORD not in str(raised.value)


def test_the_default_store_is_in_the_state_folder(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    assert locate(None).path == tmp_path / "clustertop/history.db"


def test_another_kind_of_database_is_a_wrong_setting():
    with pytest.raises(ConfigError, match="postgresql://"):
        locate("sqlite:///history.db")
