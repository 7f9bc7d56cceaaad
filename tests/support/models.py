"""A stand-in for OpenAI's and Anthropic's APIs, on loopback.

Offered `recall`, it calls that once. Then it repeats all that it was sent, unless the last message
is "Say: …", when it says just that.
"""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def _halves(text):
    return text[: len(text) // 2], text[len(text) // 2 :]


def _chat(text, calling):
    function = {"name": "recall", "arguments": json.dumps({"query": text})}
    call = {"id": "c", "type": "function", "function": function}
    said = {"content": None, "tool_calls": [call]} if calling else {"content": text}
    choice = {"index": 0, "finish_reason": "tool_calls" if calling else "stop"}
    common = {"id": "r", "created": 1, "model": "stand-in"}
    whole = {**choice, "message": {"role": "assistant", **said}}
    deltas = [{"index": 0, "delta": {"role": "assistant", "content": t}} for t in _halves(text)]
    chunks = [
        {**common, "object": "chat.completion.chunk", "choices": [part]}
        for part in (*deltas, {**choice, "delta": {}})
    ]
    return {**common, "object": "chat.completion", "choices": [whole]}, chunks


def _responses(text, calling):
    part = {"type": "output_text", "text": text, "annotations": []}
    message = {"type": "message", "id": "m", "role": "assistant", "status": "completed"}
    call = {"type": "function_call", "id": "f", "call_id": "c", "name": "recall"}
    item = (
        {**call, "arguments": json.dumps({"query": text})}
        if calling
        else {**message, "content": [part]}
    )
    whole = {
        "id": "r",
        "object": "response",
        "created_at": 1,
        "model": "stand-in",
        "output": [item],
    }
    place = {"item_id": "m", "output_index": 0, "content_index": 0}
    return whole, [
        {"type": "response.created", "response": {**whole, "output": []}},
        {"type": "response.output_item.added", **place, "item": {**message, "content": []}},
        {"type": "response.content_part.added", **place, "part": {**part, "text": ""}},
        *({"type": "response.output_text.delta", **place, "delta": t} for t in _halves(text)),
        {"type": "response.output_item.done", **place, "item": item},
        {"type": "response.completed", "response": whole},
    ]


def _anthropic(text, calling):
    call = {"type": "tool_use", "id": "c", "name": "recall", "input": {"query": text}}
    usage = {"input_tokens": 1, "output_tokens": 1}
    whole = {"id": "m", "type": "message", "role": "assistant", "model": "stand-in", "usage": usage}
    stop = {"stop_reason": "tool_use" if calling else "end_turn"}
    deltas = [{"type": "text_delta", "text": half} for half in _halves(text)]
    return {**whole, **stop, "content": [call if calling else {"type": "text", "text": text}]}, [
        {"type": "message_start", "message": {**whole, "content": []}},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        *({"type": "content_block_delta", "index": 0, "delta": delta} for delta in deltas),
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": stop, "usage": usage},
        {"type": "message_stop"},
    ]


_APIS = {"completions": _chat, "responses": _responses, "messages": _anthropic}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.asked.append(body)
        said = body.get("messages") or body["input"]
        last = {"role": "user", "content": said} if isinstance(said, str) else said[-1]
        text = last.get("content") if isinstance(last.get("content"), str) else ""
        calling = bool(body.get("tools") and text) and last["role"] == "user"
        if text.startswith("Say: "):
            text, calling = text.removeprefix("Say: "), False
        elif not calling:
            text = f"I saw: {json.dumps({k: v for k, v in body.items() if k != 'tools'})}"
        whole, events = _APIS[self.path.partition("?")[0].rpartition("/")[2]](text, calling)
        self.send_response(200)
        self.send_header(
            "content-type", "text/event-stream" if body.get("stream") else "application/json"
        )
        self.end_headers()
        if not body.get("stream"):
            self.wfile.write(json.dumps(whole).encode())
        for event in events if body.get("stream") else ():
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())

    def log_message(self, *_):
        pass


def serve_models():
    """The server's `asked` holds the body of each request."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
    server.asked = []
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    return server
