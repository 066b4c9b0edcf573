"""One call to a provider over HTTP: paid for in advance, and retried as the providers document."""

from __future__ import annotations

import json
import random
import re
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from itertools import pairwise
from typing import Any

import httpx
import msgspec

from digline_lab.judging import prompts, providers
from digline_lab.judging.budget import Budget
from digline_lab.judging.cases import Reply
from digline_lab.judging.endpoint import Endpoint
from digline_lab.judging.failures import Abandoned, Rejected, StoppedError, Unanswered
from digline_lab.judging.judge import Judge
from digline_lab.judging.prices import Prices

FIRST_WAIT, LONGEST_BACKOFF, LONGEST_WAIT = 0.5, 8.0, 120.0  # seconds
_NOT_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError)


class _Again(Unanswered):
    """A failure that may pass. `wait` is what the server asked for."""

    wait: float | None = None


class Caller:
    """Asks a provider. Each thread has its own connection: a shared pool is the bottleneck."""

    def __init__(self, judge: Judge, budget: Budget, ending: threading.Event) -> None:
        self._judge, self._budget, self._ending = judge, budget, ending
        self._api, self._endpoint = providers.APIS[judge.api], Endpoint.of(judge)
        self._key, self._prices = self._endpoint.key(), Prices.of(judge.prices)
        self._system, self._schema = prompts.system(judge), prompts.schema(judge)
        self._ssl = httpx.create_ssl_context()
        self._own = threading.local()
        self._clients: list[httpx.Client] = []
        self._not_before = 0.0

    def ask(self, values: Mapping[str, Any]) -> Reply:
        judge, user = self._judge, prompts.user(self._judge, values)
        body = self._api.body(judge, self._system, self._schema, user) | {
            **(judge.extra_body or {})
        }
        content = msgspec.json.encode({key: v for key, v in body.items() if v is not None})
        attempt, wait = 0, 0.0
        while not self._ending.wait(max(wait, self._not_before - time.monotonic(), 0)):
            try:
                return self._attempt(content, user)
            except _Again as failure:
                if attempt == judge.max_retries:
                    raise
                backoff = min(FIRST_WAIT * 2 ** min(attempt, 9), LONGEST_BACKOFF)
                wait = backoff * random.uniform(0.75, 1) if failure.wait is None else failure.wait
                attempt += 1
        raise Abandoned

    def close(self) -> None:
        for client in self._clients:
            client.close()

    def _client(self) -> httpx.Client:
        if not hasattr(self._own, "client"):
            key = {"authorization": f"Bearer {self._key}"} if self._key else {}
            self._own.client = httpx.Client(
                headers={"content-type": "application/json", **self._api.headers, **key},
                timeout=self._judge.timeout,
                verify=self._ssl,
                follow_redirects=False,
                trust_env=not self._endpoint.local,  # a proxy is another host
            )
            self._clients.append(self._own.client)
        return self._own.client

    def _attempt(self, content: bytes, user: str) -> Reply:
        limit = self._judge.reply_limit
        most = self._prices.at_most(len(content), limit) if self._prices else 0.0
        reserved = self._budget.reserve(most)
        cost: float | None = 0.0
        try:
            if self._ending.is_set():
                raise Abandoned
            response = self._client().post(self._endpoint.url, content=content)
            if not response.is_success:
                raise self._failure(response, user)
            cost = None
            reply = self._reply(response)
            cost = reply.cost_usd
            return reply
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            cost = 0.0 if isinstance(error, _NOT_SENT) else None  # it may be billed all the same
            raise _Again(f"no answer ({type(error).__name__})") from None
        finally:
            self._budget.settle(reserved, cost)

    def _reply(self, response: httpx.Response) -> Reply:
        try:
            body = json.loads(response.content)
            text, unusable, usage = self._api.read(body)
        except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError):
            raise _Again(f"no answer in the format of {self._judge.api}") from None
        model = self._without_key(str(body.get("model") or "")) or None
        if usage is None:
            return Reply(self._without_key(text), unusable, model)
        cost = self._prices.cost(**vars(usage)) if self._prices else None
        return Reply(self._without_key(text), unusable, model, usage.input, usage.output, cost)

    def _without_key(self, text: str) -> str:
        # Local servers take placeholders such as "x", which are no secret and occur in any text.
        return text.replace(self._key, "[key]") if len(self._key) >= 8 else text

    def _failure(self, response: httpx.Response, user: str) -> Exception:
        status, host, error = response.status_code, self._endpoint.host, _error_of(response)
        detail = self._detail(str(error.get("message") or ""), user)
        if providers.out_of_money(status, error):
            return StoppedError(
                f"{host} says that the account is out of credit or over its spending limit "
                f"(HTTP {status}). Add credit or raise the limit.",
                "quota",
            )
        if status in (401, 403):
            variable = self._endpoint.variable
            return StoppedError(
                f"{host} refused the key in {variable} (HTTP {status}). Check the key."
                if variable
                else f"{host} wants a key (HTTP {status}), and a provider's key goes to no other "
                "host unasked. Name the variable to send, as api_key_env='MY_KEY'.",
                "key",
            )
        if status < 400 or status in (404, 405):
            what = "a redirect, which is not followed" if status < 400 else detail or "not found"
            return StoppedError(
                f"{host} answered HTTP {status} ({what}). Check base_url and model.", "endpoint"
            )
        passing = status in (408, 409, 429) or status >= 500
        if not {"true": True, "false": False}.get(response.headers.get("x-should-retry"), passing):
            return Rejected(f"request rejected (HTTP {status})", detail)
        again = _Again(f"no answer (HTTP {status})", detail)
        again.wait = _asked_wait(response.headers)
        if again.wait and again.wait > LONGEST_WAIT:
            return StoppedError(f"{host} asks for a pause of {again.wait:,.0f} s. Try again then.")
        if again.wait and status == 429:  # the limit is the account's, so every thread waits
            self._not_before = max(self._not_before, time.monotonic() + again.wait)
        return again

    def _detail(self, message: str, user: str) -> str:
        """Pass on the provider's explanation, unless it could be quoting the output."""
        words, sent = re.findall(r"\w+", message[:300]), re.findall(r"\w+", user)
        quoted = {*pairwise(words)} & {*pairwise(sent)}
        rare = {word for word in {*words} & {*sent} if not (word.isalpha() and word.islower())}
        return "" if quoted or rare else " ".join(self._without_key(message)[:300].split())


def _error_of(response: httpx.Response) -> dict[str, Any]:
    try:
        error = response.json()["error"]
    except (ValueError, LookupError, TypeError):
        return {}
    return error if isinstance(error, dict) else {"message": error}


def _asked_wait(headers: httpx.Headers) -> float | None:
    for name, seconds in (
        ("retry-after-ms", lambda text: float(text) / 1000),
        ("retry-after", float),
        ("retry-after", lambda text: parsedate_to_datetime(text).timestamp() - time.time()),
    ):
        with suppress(KeyError, ValueError):
            if (wait := seconds(headers[name])) >= 0:
                return wait
    return None
