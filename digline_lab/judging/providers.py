"""The two wire formats: OpenAI's chat completions and Anthropic's messages."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from digline_lab.errors import ArgumentError, listing
from digline_lab.judging.configuration import Configuration

ANTHROPIC_VERSION = "2026-10-21"
CUT_SHORT, REFUSED = "reply cut short", "the judge refused"
_NOT_EXTRA = {"model", "messages", "system", "stream", "n", "api_key"}
Json = dict[str, Any]


@dataclass(frozen=True)
class Usage:
    """Tokens. `input` includes those read from and written to the cache."""

    input: int
    output: int
    cached: int
    written: int


@dataclass(frozen=True)
class Api:
    """One provider's conventions. `read` returns a reply's text, why it is unusable, and usage."""

    url: str
    variables: str  # the prefix of its environment variables
    path: str
    headers: Mapping[str, str]
    body: Callable[[Configuration, str, Mapping[str, Any], str], Json]
    read: Callable[[Json], tuple[str, str | None, Usage | None]]


def _openai_body(judge: Configuration, system: str, schema: Mapping[str, Any], user: str) -> Json:
    messages = [{"role": "system", "content": system}] if system else []
    wanted = {"name": "verdict", "strict": _is_strict(schema), "schema": schema}
    return {
        "model": judge.model,
        "messages": [*messages, {"role": "user", "content": user}],
        "max_completion_tokens": judge.reply_limit,
        "response_format": {"type": "json_schema", "json_schema": wanted},
        "reasoning_effort": judge.effort,
        "temperature": judge.temperature,
    }


def _is_strict(schema: Any) -> bool:
    """Whether every object requires all its properties and allows no others."""
    if not isinstance(schema, dict):
        return not isinstance(schema, list) or all(map(_is_strict, schema))
    closed = schema.get("type") != "object" or (
        schema.get("additionalProperties") is False
        and set(schema.get("required", ())) == set(schema.get("properties", ()))
    )
    return closed and all(map(_is_strict, schema.values()))


def _openai_read(body: Json) -> tuple[str, str | None, Usage | None]:
    choice, usage = body["choices"][0], body.get("usage") or {}
    content, refusal = choice["message"].get("content"), choice["message"].get("refusal")
    ending = "content_filter" if refusal else choice.get("finish_reason")
    cache = usage.get("prompt_tokens_details") or {}
    counted = None
    if usage.get("prompt_tokens") is not None and usage.get("completion_tokens") is not None:
        counted = Usage(
            int(usage["prompt_tokens"]),
            int(usage["completion_tokens"]),
            int(cache.get("cached_tokens") or 0),
            int(cache.get("cache_write_tokens") or 0),
        )
    unusable = {"length": CUT_SHORT, "content_filter": REFUSED}.get(ending)
    return _text(refusal or content or ""), unusable, counted


def _anthropic_body(
    judge: Configuration, system: str, schema: Mapping[str, Any], user: str
) -> Json:
    config = {"format": {"type": "json_schema", "schema": schema}}
    return {
        "model": judge.model,
        "max_tokens": judge.reply_limit,
        "system": system or None,
        "messages": [{"role": "user", "content": user}],
        "output_config": config | ({"effort": judge.effort} if judge.effort else {}),
    }


def _anthropic_read(body: Json) -> tuple[str, str | None, Usage | None]:
    usage, ending = body.get("usage") or {}, body.get("stop_reason")
    counted = None
    if usage.get("input_tokens") is not None and usage.get("output_tokens") is not None:
        cached = int(usage.get("cache_read_input_tokens") or 0)
        written = int(usage.get("cache_creation_input_tokens") or 0)
        total = int(usage["input_tokens"]) + cached + written
        counted = Usage(total, int(usage["output_tokens"]), cached, written)
    whys = {"end_turn": None, "refusal": REFUSED, "schema_enforcement_failed": "unusable reply"}
    return _text(body["content"]), whys.get(ending or "end_turn", CUT_SHORT), counted


def _text(content: Any) -> str:
    if isinstance(content, str):
        return content
    return "".join(block["text"] for block in content if block["type"] == "text")


APIS = {
    "openai": Api(
        "https://api.openai.com/v1", "OPENAI", "/chat/completions", {}, _openai_body, _openai_read
    ),
    "anthropic": Api(
        "https://api.anthropic.com",
        "ANTHROPIC",
        "/v1/messages",
        {"anthropic-version": ANTHROPIC_VERSION},
        _anthropic_body,
        _anthropic_read,
    ),
}


def check(judge: Configuration) -> None:
    """Refuse settings that the provider would."""
    if judge.api not in APIS:
        raise ArgumentError(f"api is one of {listing(APIS)}; got {judge.api!r}.")
    if not judge.model:
        raise ArgumentError("A judge needs a model, or a function.")
    if judge.api == "anthropic" and judge.temperature is not None:
        raise ArgumentError(f"Anthropic's API of {ANTHROPIC_VERSION} takes no temperature.")
    if reserved := _NOT_EXTRA.intersection(judge.extra_body or ()):
        raise ArgumentError(f"extra_body cannot set {listing(sorted(reserved))}.")
    limits = [(judge.extra_body or {}).get(f"max_{kind}tokens") for kind in ("", "completion_")]
    if any(limit not in (None, judge.reply_limit) for limit in limits):
        raise ArgumentError("A token limit in extra_body must equal the judge's max_tokens.")
    if judge.api_key_env is not None and not re.fullmatch(r"[A-Z_][A-Z\d_]*", judge.api_key_env):
        raise ArgumentError(
            "api_key_env is the name of an environment variable in capitals, never the key itself."
        )


def out_of_money(status: int, error: Json) -> bool:
    """Tell an exhausted account, which waiting does not mend, from a rate limit."""
    details = error["details"] if isinstance(error.get("details"), dict) else {}
    codes = f"{error.get('type')} {error.get('code')} {details.get('error_code')}"
    told = re.search(r"insufficient_quota|credit_balance|billing_(not|error)|spend_limit", codes)
    own_limit = re.search(r"(usage|spend) limit|credit balance", str(error.get("message")), re.I)
    return status == 402 or bool(told or (status == 400 and own_limit))
