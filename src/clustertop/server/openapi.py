"""The OpenAPI document, made from the routes' own parameters and the types that their replies are encoded from."""

from collections.abc import Sequence
from typing import Any

from msgspec import json

from clustertop import __version__
from clustertop.answers.parameters import Parameter
from clustertop.server.api import Endpoint
from clustertop.server.query import WHOLE_NUMBERS
from clustertop.server.replies import JSON, ErrorDocument
from clustertop.sources.job_files import MAX_SENT_BYTES

_TEXT = {"text/plain": {"schema": {"type": "string"}}}


def openapi_document(endpoints: Sequence[Endpoint], needs_token: bool) -> dict[str, Any]:
    types = [ErrorDocument, *(endpoint.reply_type for endpoint in endpoints)]
    (error, *replies), schemas = json.schema_components(types, ref_template="#/components/schemas/{name}")
    refusal = {"description": "What went wrong, and what to try.", "content": {JSON: {"schema": error}}}

    def operation(path: str, summary: str, content: object, **more: object) -> dict[str, Any]:
        responses = {"200": {"description": summary, "content": content}, "default": refusal}
        if path.startswith("/api/"):
            responses["304"] = {"description": "Nothing has changed since the ETag in If-None-Match."}
        name = path.removeprefix("/api/v1").strip("/").replace("-", "_").replace("/", "_")
        return {path: {"get": {"operationId": name, "summary": summary, "responses": responses, **more}}}

    paths: dict[str, Any] = {}
    for endpoint, schema in zip(endpoints, replies, strict=True):
        parameters = [_parameter(parameter) for parameter in endpoint.parameters]
        content = {JSON: {"schema": schema}} | (_TEXT if endpoint.text else {})
        paths |= operation(endpoint.path, endpoint.summary, content, parameters=parameters)
        if endpoint.takes_job_file:
            paths[endpoint.path]["post"] = _with_job_file(paths[endpoint.path]["get"])
    paths |= operation("/metrics", "The fleet's series, in Prometheus's text format.", _TEXT)
    paths |= operation("/healthz", "Whether the process is alive, whatever its clusters do.", _TEXT, security=[])
    return {
        "openapi": "3.1.0",
        "info": {
            "title": "clustertop",
            "version": __version__,
            "description": "Amounts are millicores, bytes and counts of devices. Times are UTC. null is unknown.",
        },
        "servers": [{"url": "."}],
        "security": [{"token": []}] if needs_token else [],
        "paths": paths,
        "components": {"schemas": schemas, "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
    }


def _with_job_file(get: dict[str, Any]) -> dict[str, Any]:
    about = f"A batch script or manifest of up to {MAX_SENT_BYTES:,} bytes. It is judged, and never submitted."
    return get | {
        "operationId": f"{get['operationId']}_job_file",
        "requestBody": {"description": about, "required": True, "content": _TEXT},
        "responses": {status: reply for status, reply in get["responses"].items() if status != "304"},
    }


def _parameter(parameter: Parameter) -> dict[str, Any]:
    schema: dict[str, Any] = {"type": "string", "minLength": 1} if parameter.required else {"type": "string"}
    if parameter.choices:
        schema["enum"] = list(parameter.choices)
    if parameter.default is not None:
        schema["default"] = parameter.default
    if parameter.switch:
        schema = {"type": "boolean", "default": False}
    if numbers := WHOLE_NUMBERS.get(parameter.name):
        schema = {"type": "integer", "minimum": numbers[0], "maximum": numbers[-1], "default": parameter.value(())}
    return {
        "name": parameter.name,
        "in": "query",
        "description": parameter.help,
        "required": parameter.required,
        "schema": {"type": "array", "items": schema} if parameter.many else schema,
    }
