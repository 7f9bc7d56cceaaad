"""Give Claude the memory tools. Needs `pip install anthropic`, ANTHROPIC_API_KEY and MODEL.

python examples/anthropic_tools.py "Which train do I take?"
"""

import os
import sys

from anthropic import Anthropic

import memstream

with memstream.connect() as client:
    tools = memstream.Tools(client.scope("kim", agent="anthropic-example"))
    messages = [{"role": "user", "content": sys.argv[1]}]
    while True:
        reply = Anthropic().messages.create(
            model=os.environ["MODEL"],
            max_tokens=1024,
            messages=messages,
            tools=tools.anthropic(),
        )
        results = [
            {"type": "tool_result", "tool_use_id": p.id, "content": tools.call(p.name, p.input)}
            for p in reply.content
            if p.type == "tool_use"
        ]
        if not results:
            break
        messages += [
            {"role": "assistant", "content": reply.content},
            {"role": "user", "content": results},
        ]
    print(*(part.text for part in reply.content if part.type == "text"))
