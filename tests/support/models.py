"""A stand-in for OpenAI's and Anthropic's APIs: it calls `recall`, then repeats its input."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def _openai(text, calling):
    call = {
        "id": "c",
        "type": "function",
        "function": {"name": "recall", "arguments": json.dumps({"query": text})},
    }
    message = {
        "role": "assistant",
        **({"content": None, "tool_calls": [call]} if calling else {"content": text}),
    }
    return {"choices": [{"index": 0, "message": message, "finish_reason": "stop"}]}


def _anthropic(text, calling):
    call = {"type": "tool_use", "id": "c", "name": "recall", "input": {"query": text}}
    part = call if calling else {"type": "text", "text": text}
    return {
        "type": "message",
        "role": "assistant",
        "content": [part],
        "stop_reason": "tool_use" if calling else "end_turn",
    }


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        messages = body["messages"]
        calling = "tools" in body and len(messages) == 1
        text = messages[0]["content"] if calling else f"I saw: {json.dumps(messages)}"
        answer = (_openai if self.path.endswith("completions") else _anthropic)(text, calling)
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def log_message(self, *_):
        pass


def serve_models():
    server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server
