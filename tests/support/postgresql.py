"""Debian's PostgreSQL on loopback, and an empty store of either kind for each test.

A conftest imports the fixtures `postgresql` and `location`.
"""

import os
import pwd
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import pytest

from clustertop.history.location import locate
from tests.support.programs import free_port, require, running, wait_for

PASSWORD = "marker-pg-secret"


class Postgresql:
    def __init__(self, folder):
        found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
        self._programs = Path(require(str(found[-1]) if found else "initdb", "apt-get install postgresql")).parent
        self._folder, self.port, self._numbers = folder, free_port(), count()
        self._as_owner = {"cwd": folder}
        (folder / "password").write_text(PASSWORD)
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            nobody = pwd.getpwnam("nobody")
            os.chown(folder, nobody.pw_uid, nobody.pw_gid)
            self._as_owner |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        options = "-D data -U owner --pwfile password -A scram-sha-256 -E UTF8 --no-locale --no-sync".split()  # noqa: SIM905
        subprocess.run([self._programs / "initdb", *options], check=True, capture_output=True, **self._as_owner)

    @contextmanager
    def serving(self):
        settings = "listen_addresses=127.0.0.1", "unix_socket_directories=", "fsync=off", f"port={self.port}"
        command = [self._programs / "postgres", "-D", "data", *(f"--{setting}" for setting in settings)]
        probe = [self._programs / "pg_isready", "-q", "-h", "127.0.0.1", "-p", str(self.port)]
        with running(command, self._folder / "log", **self._as_owner) as process:
            wait_for("PostgreSQL", lambda: subprocess.run(probe, check=False).returncode == 0)
            try:
                yield self
            finally:
                process.send_signal(signal.SIGQUIT)  # Its children leave its process group, so it must end them.
                process.wait(30)

    def url(self, database, user="owner"):
        return f"postgresql://{user}:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def execute(self, statement, database="postgres"):
        import psycopg

        with psycopg.connect(self.url(database), autocommit=True) as connection:
            connection.execute(statement)

    def new_database(self):
        """Returns the URL of an empty database."""
        name = f"history{next(self._numbers)}"
        self.execute(f"CREATE DATABASE {name}")
        return self.url(name)


@contextmanager
def installed_postgresql():
    folder = Path(tempfile.mkdtemp(prefix="postgresql-"))  # Another user may not enter pytest's own folders.
    try:
        yield Postgresql(folder)
    finally:
        shutil.rmtree(folder)


@pytest.fixture(scope="session")
def postgresql():
    with installed_postgresql() as server, server.serving():
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def location(request, tmp_path):
    """Where no store is yet. `location.url or location.path` is what `--history` takes."""
    if request.param == "sqlite":
        return locate(tmp_path / "history.db")
    return locate(request.getfixturevalue("postgresql").new_database())
