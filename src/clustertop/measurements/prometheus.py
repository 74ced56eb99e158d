"""Instant queries to a Prometheus, or to a server with its API, such as Thanos or Mimir."""

import math
import re
from collections.abc import Mapping
from datetime import datetime
from http import HTTPStatus
from typing import NamedTuple
from urllib.parse import unquote, urlencode, urlsplit

from msgspec import Struct, field, json

from clustertop.model import SourceError
from clustertop.sources.address import SharedOptions, read_secret
from clustertop.sources.address.auth_options import TlsOptions, basic_authorization
from clustertop.text import one_line
from clustertop.transport.deadline import Deadline
from clustertop.transport.decoding import decode_json
from clustertop.transport.http import HttpClient, Response
from clustertop.transport.proxy import proxy_from_environment

_MATCHERS = re.compile(r"""(\s*[A-Za-z_]\w*\s*(=|!=|=~|!~)\s*("([^"\\]|\\.)*"|'([^'\\]|\\.)*')\s*(,|$))*""")
# Mimir's own rule for a tenant's name. `|` joins several.
_TENANTS = re.compile(r"[A-Za-z0-9!_.*'()|-]+")
_WANTS_TENANT = b"no org id"


class Sample(NamedTuple):
    labels: Mapping[str, str]
    value: float


class Result(NamedTuple):
    samples: list[Sample]
    """Those whose value is a finite number."""
    warnings: list[str]
    """The server's own. A reply that has any may lack some series."""


class _Sample(Struct):
    metric: dict[str, str]
    value: tuple[float, str]


class _Data(Struct):
    result: list[_Sample] = []


class _Reply(Struct):
    status: str
    data: _Data = field(default_factory=_Data)
    error: str = ""
    warnings: list[str] = []


class Prometheus:
    """Answers every query for one moment, under one deadline. Threads may share it."""

    def __init__(self, options: SharedOptions, at: datetime, deadline: Deadline) -> None:
        self.selector = (options.prometheus_selector or "").strip().removeprefix("{").removesuffix("}")
        if not _MATCHERS.fullmatch(self.selector):
            raise SourceError(
                "config", "prometheus_selector is not a list of label matchers", 'write it as cluster="a",...'
            )
        try:
            url = urlsplit(options.prometheus or "")
        except ValueError:
            url = urlsplit("")
        if url.scheme not in ("http", "https"):
            raise SourceError("config", "the option prometheus is not a URL", "write it as http://HOST:9090")
        self._url = f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path.rstrip('/')}/api/v1/query"
        self._at, self._deadline, self._headers = at, deadline, _tenant_header(options.prometheus_tenant)
        if token := read_secret("prometheus_token", options.prometheus_token_file, options.prometheus_token_env):
            self._headers["Authorization"] = f"Bearer {token}"
        elif url.username:
            self._headers["Authorization"] = basic_authorization(unquote(url.username), unquote(url.password or ""))
        tls = TlsOptions(ca_file=options.prometheus_ca_file).tls() if url.scheme == "https" else None
        self._http = HttpClient(tls=tls, proxy=proxy_from_environment(self._url), connections=8)

    def query(self, query: str) -> Result:
        url = f"{self._url}?{urlencode({'query': query, 'time': self._at.timestamp()})}"
        response = self._http.request(url, self._deadline, headers=self._headers)
        if response.status == HTTPStatus.UNAUTHORIZED and _WANTS_TENANT in response.body:
            raise SourceError(
                "config", f"{response.server} wants a tenant", "name it with the option prometheus_tenant"
            )
        if response.status != HTTPStatus.OK and not response.body.startswith(b'{"status":'):
            raise response.refusal()
        return _result(response)

    def close(self) -> None:
        self._http.close()


def _tenant_header(tenant: str | None) -> dict[str, str]:
    if tenant and not _TENANTS.fullmatch(tenant):
        raise SourceError("config", "prometheus_tenant is not a tenant's name", "use letters, digits and !-_.*'()")
    return {"X-Scope-OrgID": tenant} if tenant else {}


def _result(response: Response) -> Result:
    reply = decode_json(response.body, json.Decoder(_Reply), f"the reply from {response.server}")
    if reply.status != "success":
        raise response.refusal(reply.error)
    samples = [Sample(sample.metric, _number(sample.value[1])) for sample in reply.data.result]
    return Result(
        [sample for sample in samples if math.isfinite(sample.value)],
        [one_line(response.without_secrets(warning)) for warning in reply.warnings],
    )


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan
