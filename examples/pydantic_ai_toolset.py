"""An agent of Pydantic AI. Needs the `pydantic-ai` extra, `openai`, OPENAI_API_KEY and MODEL.

python examples/pydantic_ai_toolset.py "Which train do I take?"
"""

import os
import sys

from pydantic_ai import Agent

import memstream

with memstream.connect() as client:
    toolset = memstream.Tools(client.scope("kim", agent="helper")).pydantic_ai()
    agent = Agent(f"openai-chat:{os.environ['MODEL']}", toolsets=[toolset])
    print(agent.run_sync(sys.argv[1]).output)
