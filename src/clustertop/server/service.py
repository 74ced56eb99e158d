"""The running process: a Monitor, a keeper of measurements, a web server, and what signals do to them."""

import asyncio
import logging
import signal
import socket
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import wait
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import uvicorn
from starlette.types import ASGIApp

from clustertop import runtime
from clustertop.config.resolver import ConfiguredSource
from clustertop.fleet.events import ProgramOutputs
from clustertop.fleet.monitor import Monitor
from clustertop.fleet.naming import UnknownClusterError
from clustertop.history.location import RefusedStoreError
from clustertop.measurements.keeper import MeasurementKeeper
from clustertop.model import ClustertopError, ConfigError
from clustertop.model.measurement import DEFAULT_WINDOW
from clustertop.server.app import make_app
from clustertop.server.connections import Connections
from clustertop.server.finished import FinishedJobs
from clustertop.server.guard import MAX_HEAD_BYTES, Rules, host_name, read_token
from clustertop.server.hub_id import lasting_hub_id
from clustertop.server.listening import Certificate, ListenAddress, RenewableTls
from clustertop.server.outage_log import Say
from clustertop.server.past import ServedHistory
from clustertop.server.publisher import Publisher
from clustertop.text import some_of
from clustertop.transport.deadline import in_background

if TYPE_CHECKING:
    from clustertop.history.recorder import Recording
    from clustertop.history.subscriber import RecordingSubscriber

STOP_SECONDS = 3
_OPEN_HISTORY_SECONDS = 3


@dataclass(frozen=True, kw_only=True)
class Settings:
    address: ListenAddress
    interval: float
    window: int = DEFAULT_WINDOW
    """The seconds over which cards are measured."""
    patterns: Sequence[str] = ()
    token_file: Path | None = None
    no_token: bool = False
    certificate: Certificate | None = None
    allowed_hosts: Sequence[str] = ()
    prefix: str = ""
    hidden_names: bool = False
    per_user: bool = False
    all_finished_jobs: bool = False
    """Whether finished jobs are read even from a source for which that is dear."""
    recording: "Recording | None" = None
    shares_history: bool = False

    def served_history(self) -> ServedHistory:
        is_shared = bool(self.token_file or self.hidden_names or self.shares_history)
        location = self.recording.location if self.recording else None
        return ServedHistory(location, is_shared=is_shared, patterns=self.patterns)

    def rules(self) -> Rules:
        if not (self.address.is_loopback or self.token_file or self.no_token):
            raise ConfigError(
                f"other machines could read every job from {self.address}, so it needs a token; "
                "add --token-file FILE, or --no-token to let them"
            )
        checks_host = self.address.is_loopback or self.allowed_hosts
        hosts = [host_name(host) for host in self.allowed_hosts] if checks_host else None
        return Rules(read_token(self.token_file) if self.token_file else None, hosts, self.prefix, self.no_token)


class WebServer(uvicorn.Server):
    def __init__(self, app: ASGIApp, tls: RenewableTls | None = None) -> None:
        config = uvicorn.Config(
            app,
            http="h11",
            ws="none",
            lifespan="off",
            interface="asgi3",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=STOP_SECONDS,
            h11_max_incomplete_event_size=2 * MAX_HEAD_BYTES,
        )
        config.load()
        super().__init__(config)
        self.connections = Connections(config, self.server_state, tls.first if tls else None)

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup([])  # uvicorn gets no socket, because `Connections` does the accepting
        self._accepting = [asyncio.create_task(self.connections.accept_from(listener)) for listener in sockets or ()]

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        for task in self._accepting:
            task.cancel()
        await asyncio.gather(*self._accepting, return_exceptions=True)
        await super().shutdown(sockets)

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # uvicorn's own would raise the signal again, and so end with a failure's status


class Service:
    """Everything that the user can get wrong is refused on making it, before anything is read or bound."""

    def __init__(self, settings: Settings, load_entries: Callable[[], Sequence[ConfiguredSource]], say: Say) -> None:
        self._settings, self._load_entries, self._say = settings, load_entries, say
        self._rules = settings.rules()
        self._tls = RenewableTls(settings.certificate) if settings.certificate else None
        self._publisher = Publisher(
            settings.interval,
            window=settings.window,
            hidden_names=settings.hidden_names,
            per_user=settings.per_user,
            history=settings.served_history(),
            say=say,
        )
        self._keeper = MeasurementKeeper(self._publish, settings.window)
        self._entries = load_entries()
        self._finished = FinishedJobs(from_all=settings.all_finished_jobs, hides_names=settings.hidden_names)
        self._monitor = Monitor(
            self._entries,
            settings.interval,
            patterns=settings.patterns,
            on_change=lambda state: self._publish(),
            finished_jobs=settings.all_finished_jobs or "if cheap",
        )
        self._recorder = _recorder_for(settings.recording, say) if settings.recording else None
        self._publishing, self._reloading = threading.Lock(), threading.Lock()

    def run_until_signal(self) -> None:
        runtime.switch_threads_quickly()
        runtime.return_large_buffers_to_system()
        if not logging.getLogger("clustertop").isEnabledFor(logging.DEBUG):
            logging.getLogger("uvicorn").setLevel(logging.CRITICAL)  # a stranger's bad request is not news
        with self._settings.address.bind() as listener:
            self._rules.hub_id = lasting_hub_id(listener)
            self._monitor.read_as_hub(self._rules.hub_id)
            asyncio.run(self._serve(listener))

    def reload(self) -> None:
        """Loads the clusters, the token and the certificate again. If any of them fails, none is replaced."""
        with self._reloading:
            try:
                token = self._settings.rules().token
                context = self._tls.certificate.context() if self._tls else None
                entries = self._load_entries()
            except Exception as error:
                cause = error if isinstance(error, ClustertopError) else f"clustertop failed ({type(error).__name__})"
                self._publisher.reloaded, outcome = False, f"not reloaded, so the old config stays: {cause}"
            else:
                self._rules.token = token
                if self._tls and context:
                    self._tls.newest = context
                self._monitor.replace(entries)
                self._publisher.reloaded, outcome = True, "reloaded the config"
                if gone := sorted({entry.name for entry in self._entries} - {entry.name for entry in entries}):
                    outcome += f"; no longer read: {some_of(gone, 20)}"
                self._entries = entries
            self._publish()
            self._say(outcome)

    def _publish(self) -> None:
        with self._publishing:
            fleet = self._finished.set_aside(self._monitor.state())
            self._keeper.follow(zip(fleet.reports, fleet.entries, strict=True))
            self._publisher.publish(fleet, self._keeper.latest(), self._recorder.health if self._recorder else None)

    async def _serve(self, listener: socket.socket) -> None:
        server = WebServer(make_app(self._publisher, self._rules, self._finished), self._tls)
        loop = asyncio.get_running_loop()
        for number in signal.SIGTERM, signal.SIGINT:
            loop.add_signal_handler(number, setattr, server, "should_exit", True)
        loop.add_signal_handler(signal.SIGHUP, in_background, self.reload)
        self._publish()
        self._announce(replace(self._settings.address, port=listener.getsockname()[1]))
        self._monitor.subscribe(ProgramOutputs(self._say))
        with ExitStack() as running:
            if self._recorder:
                self._monitor.subscribe(running.enter_context(self._recorder))
            running.enter_context(self._monitor)
            running.enter_context(closing(self._keeper))
            check = in_background(partial(self._check_patterns, server))
            await server.serve([listener])
        check.result(STOP_SECONDS)
        self._say("stopped")

    def _check_patterns(self, server: WebServer) -> None:
        """Ends the server if its first round shows that a pattern of `--cluster` matches nothing."""
        self._monitor.wait()
        try:
            self._monitor.check_patterns()
        except UnknownClusterError:
            server.should_exit = True
            raise

    def _announce(self, address: ListenAddress) -> None:
        url = f"{'https' if self._tls else 'http'}://{address}{self._settings.prefix}/"
        self._say(f"serving {url} and reading each cluster every {self._settings.interval:g} s")
        if self._settings.recording:
            self._say(f"recording to {self._settings.recording.location}")
        if not self._rules.token and not self._rules.open_to_all:
            if sys.platform == "linux":
                self._say("other users get only metrics without names; --token-file or --no-token gives them the rest")
            else:
                self._say("this system cannot tell who connects, so the page and API need --token-file or --no-token")
        if self._rules.token and not self._tls and not address.is_loopback:
            self._say(
                "warning: the token crosses the network in the clear; add --tls-cert, or put a TLS proxy in front"
            )


def _recorder_for(recording: "Recording", say: Say) -> "RecordingSubscriber":
    """Only a store that can never be used keeps the server from starting. Any other failure is tried again."""
    from clustertop.history.recorder import Recorder
    from clustertop.history.subscriber import RecordingSubscriber

    recorder = Recorder(recording)
    opening = in_background(recorder.open)
    wait([opening], _OPEN_HISTORY_SECONDS)
    if opening.done() and isinstance(error := opening.exception(), RefusedStoreError | ConfigError):
        raise error
    return RecordingSubscriber(recorder, say)
