"""Give an OpenAI model the memory tools. Needs `pip install openai`, OPENAI_API_KEY and MODEL.

python examples/openai_tools.py "Remember that I take the 8:15 train."
"""

import os
import sys

from openai import OpenAI

import memstream

with memstream.connect() as client:
    tools = memstream.Tools(client.scope("kim", agent="openai-example"))
    messages = [{"role": "user", "content": sys.argv[1]}]
    while True:
        answer = OpenAI().chat.completions.create(
            model=os.environ["MODEL"], messages=messages, tools=tools.openai()
        )
        reply = answer.choices[0].message
        if not reply.tool_calls:
            break
        messages.append(reply)
        for call in reply.tool_calls:
            result = tools.call(call.function.name, call.function.arguments)
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
    print(reply.content)
