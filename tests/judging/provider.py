"""A loopback provider with both wire formats, prompt caches, batches, and a bill of its own.

It follows the providers' SDKs, which `test_batches.py` drives against it. A token is four
characters. A cache write costs 1.25 times the input, a read a tenth, and a batch half.
"""

import json
import re
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from email.parser import BytesParser
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import digline_lab as dl

PRICES = {"input": 5, "output": 25, "cached_input": 0.5, "cache_write": 6.25}
MODELS = {"openai": "gpt-5.6-terra", "anthropic": "claude-opus-5-5"}
SHORTEST_CACHED = 1024
HANG_UP = object()


def tokens(text):
    return len(text) // 4


def blocks(body):
    """Return a request's text in order, as (text, whether a cache mark follows it)."""
    contents = [body.get("system") or "", *(message["content"] for message in body["messages"])]
    parts = [p for c in contents for p in ([{"text": c}] if isinstance(c, str) else c)]
    return [(p["text"], "cache_control" in p or "prompt_cache_breakpoint" in p) for p in parts]


def prompt(body):
    return "".join(text for text, _ in blocks(body))


def deserved(text):
    return json.dumps({"reason": "As it says.", "score": int(text.split("deserves ")[1][0])})


@dataclass
class Batch:
    id: str
    api: str
    requests: dict
    fields: dict = field(default_factory=dict)
    created: float = field(default_factory=time.time)
    status: str = "in_progress"
    results: list = field(default_factory=list)


class Provider(ThreadingHTTPServer):
    """`grade(prompt)` returns the model's text, or the fields of an error.

    `before(method, path)` may return (status, body) to fail a request unseen, and `after` the
    same, or HANG_UP, to lose the reply of one that was carried out.
    """

    daemon_threads = True
    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.grade, self.before, self.after = deserved, None, None
        self.bill, self.billed, self.single_calls = 0.0, [], 0
        self.batches, self.files, self.cache = {}, {}, set()
        self.most_bytes = self.most_queued = float("inf")
        self.lock = threading.RLock()

    def handle_error(self, request, address):
        """Clients are cut off on purpose."""

    def judge(self, api="openai", **changes):
        settings = {
            "name": "v5",
            "api": api,
            "base_url": f"{self.url}/v1",
            "model": MODELS[api],
            "rubric_text": "From 1 to 5.",
            "scale": (1, 5),
            "prices": PRICES,
        }
        return dl.Judge(**settings | changes)

    def finish(self, answered=None, ending="completed"):
        """End each running batch after its first `answered` requests."""
        for batch in self.batches.values():
            if batch.status in ("in_progress", "cancelling"):
                batch.status = "cancelled" if batch.status == "cancelling" else ending
                for number, (custom_id, body) in enumerate(batch.requests.items()):
                    runs = answered is None or number < answered
                    reply = self.answer(batch.api, body, share=0.5) if runs else None
                    batch.results.insert(0, _result(batch, custom_id, reply))
                for name in ("output", "error"):
                    lines = [r for r in batch.results if _is_output(r) == (name == "output")]
                    if lines and batch.api == "openai":
                        batch.fields[f"{name}_file_id"] = self._file(_lines(lines))

    def answer(self, api, body, share=1.0):
        """Return one call's status and body, and bill it."""
        text = self.grade(prompt(body))
        if isinstance(text, dict):
            return 400, {"type": "error", "error": {"type": "invalid_request_error"} | text}
        total, output = tokens(prompt(body)), tokens(text)
        cached, written = self._cached(api, body)
        plain = total - cached - written
        used = {"input": plain, "output": output, "cached_input": cached, "cache_write": written}
        self.bill += share * sum(PRICES[name] * used[name] for name in used) / 1e6
        self.billed.append(body)
        if api == "anthropic":
            usage = {"input_tokens": plain, "output_tokens": output}
            usage |= {"cache_read_input_tokens": cached, "cache_creation_input_tokens": written}
            reply = {"type": "message", "role": "assistant", "stop_reason": "end_turn"}
            reply["content"] = [{"type": "text", "text": text}]
        else:
            usage = {"prompt_tokens": total, "completion_tokens": output}
            usage["total_tokens"] = total + output
            usage["prompt_tokens_details"] = {
                "cached_tokens": cached,
                "cache_write_tokens": written,
            }
            message = {"role": "assistant", "content": text}
            reply = {"object": "chat.completion", "created": int(time.time())}
            reply["choices"] = [{"index": 0, "message": message, "finish_reason": "stop"}]
        return 200, reply | {"id": "reply-1", "model": body["model"], "usage": usage}

    def _cached(self, api, body):
        """Return the tokens read and written. Unless told, OpenAI marks the whole prompt."""
        parts = blocks(body)
        marked = [i for i, (_, mark) in enumerate(parts) if mark]
        if api == "openai" and body.get("prompt_cache_options", {}).get("mode") != "explicit":
            marked = [len(parts) - 1]
        prefix = "".join(text for text, _ in parts[: marked[-1] + 1]) if marked else ""
        if tokens(prefix) < SHORTEST_CACHED:
            return 0, 0
        if prefix in self.cache:
            return tokens(prefix), 0
        self.cache.add(prefix)
        return 0, tokens(prefix)

    def route(self, method, path, query, headers, content):
        api = "anthropic" if path.startswith("/v1/messages") else "openai"
        if len(content) > self.most_bytes:
            return 413, {"error": {"type": "request_too_large", "message": "Too many bytes."}}
        if path in ("/v1/messages", "/v1/chat/completions"):
            self.single_calls += 1
            return self.answer(api, json.loads(content))
        if path == "/v1/files":
            return 200, self._upload(headers["content-type"], content)
        if match := re.fullmatch(r"/v1/files/([\w-]+)/content", path):
            return 200, self.files[match[1]]
        match = re.fullmatch(r"/v1(?:/messages)?/batches(?:/(\w+))?(/cancel|/results)?", path)
        if not match or (match[1] and match[1] not in self.batches):
            return 404, {"error": {"type": "not_found_error", "message": "Not found."}}
        if not match[1]:
            return 200, self._create(api, content) if method == "POST" else self._page(api, query)
        batch = self.batches[match[1]]
        if match[2] == "/results":
            return 200, _lines(batch.results)
        if match[2] == "/cancel":
            batch.status = "cancelling"
        return 200, self._shown(batch)

    def _file(self, content):
        self.files[name := f"file-{len(self.files)}"] = content
        return name

    def _upload(self, content_type, content):
        form = BytesParser().parsebytes(f"content-type: {content_type}\r\n\r\n".encode() + content)
        parts = {p.get_param("name", header="content-disposition"): p for p in form.get_payload()}
        assert parts["purpose"].get_payload() == "batch"
        name, data = parts["file"].get_filename(), parts["file"].get_payload(decode=True)
        assert name.endswith(".jsonl")
        facts = {"bytes": len(data), "created_at": int(time.time()), "filename": name}
        kind = {"object": "file", "purpose": "batch", "status": "processed"}
        return {"id": self._file(data)} | facts | kind

    def _create(self, api, content):
        order = json.loads(content)
        if api == "openai":
            assert (order["endpoint"], order["completion_window"]) == (
                "/v1/chat/completions",
                "24h",
            )
            lines = [json.loads(line) for line in self.files[order["input_file_id"]].splitlines()]
            assert {(each["method"], each["url"]) for each in lines} == {
                ("POST", order["endpoint"])
            }
        else:
            lines, order = order["requests"], {}
        requests = {line["custom_id"]: line.get("body") or line["params"] for line in lines}
        assert len(requests) == len(lines) > 0
        assert all(re.fullmatch(r"[\w-]{1,64}", name, re.A) for name in requests)
        batch = Batch(f"batch_{len(self.batches)}", api, requests, order)
        queued = sum(len(b.requests) for b in self.batches.values() if b.status == "in_progress")
        if queued + len(requests) > self.most_queued:
            error = {"code": "token_limit_exceeded", "message": "Enqueued token limit reached."}
            batch.status, batch.fields["errors"] = "failed", {"object": "list", "data": [error]}
        self.batches[batch.id] = batch
        return self._shown(batch)

    def _page(self, api, query):
        """List the newest first, two at a time."""
        ids = [batch.id for batch in reversed(self.batches.values()) if batch.api == api]
        after = query.get("after" if api == "openai" else "after_id")
        ids = ids[ids.index(after[0]) + 1 :] if after else ids
        page = ids[:2]
        ends = {"first_id": page[0], "last_id": page[-1]} if page else {}
        data = [self._shown(self.batches[name]) for name in page]
        return {"object": "list", "data": data, "has_more": len(ids) > 2} | ends

    def _shown(self, batch):
        size = len(batch.requests)
        if batch.api == "openai":
            done = sum(map(_is_output, batch.results))
            counts = {"total": size, "completed": done, "failed": len(batch.results) - done}
            facts = {"status": batch.status, "created_at": int(batch.created)}
            return (
                {"id": batch.id, "object": "batch", "request_counts": counts} | facts | batch.fields
            )
        kinds = [line["result"]["type"] for line in batch.results]
        counts = {k: kinds.count(k) for k in ("succeeded", "errored", "canceled", "expired")}
        status = {"in_progress": "in_progress", "cancelling": "canceling"}.get(
            batch.status, "ended"
        )
        results = f"{self.url}/v1/messages/batches/{batch.id}/results"
        return {
            "id": batch.id,
            "type": "message_batch",
            "processing_status": status,
            "created_at": datetime.fromtimestamp(batch.created, UTC).isoformat(),
            "expires_at": datetime.fromtimestamp(batch.created + 86_400, UTC).isoformat(),
            "request_counts": counts | {"processing": size - len(kinds)},
            "results_url": results if status == "ended" else None,
        }


def _result(batch, custom_id, reply):
    status, body = reply or (None, None)
    if batch.api == "anthropic":
        result = {
            200: {"type": "succeeded", "message": body},
            400: {"type": "errored", "error": body},
            None: {"type": "canceled" if batch.status == "cancelled" else "expired"},
        }
        return {"custom_id": custom_id, "result": result[status]}
    response = reply and {"status_code": status, "body": body}
    error = None if reply else {"code": f"batch_{batch.status}", "message": "It was not run."}
    return {"id": "request-1", "custom_id": custom_id, "response": response, "error": error}


def _is_output(line):
    return (line.get("response") or {}).get("status_code") == 200


def _lines(lines):
    return "".join(json.dumps(line) + "\n" for line in lines).encode()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        server, address = self.server, urlsplit(self.path)
        content = self.rfile.read(int(self.headers.get("content-length", 0)))
        request = self.command, address.path
        with server.lock:
            reply = server.before and server.before(*request)
            reply = reply or server.route(*request, parse_qs(address.query), self.headers, content)
            reply = (server.after and server.after(*request)) or reply
        if reply is HANG_UP:
            self.close_connection = True
            return
        status, body = reply
        is_file = isinstance(body, bytes)
        content = body if is_file else json.dumps(body).encode()
        with suppress(OSError):
            self.send_response(status)
            self.send_header(
                "content-type", "application/binary" if is_file else "application/json"
            )
            self.send_header("content-length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

    do_GET = do_POST

    def log_message(self, *arguments):
        pass


@contextmanager
def providing():
    with Provider() as provider:
        threading.Thread(target=provider.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield provider
        finally:
            provider.shutdown()
