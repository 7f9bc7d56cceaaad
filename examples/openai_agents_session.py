"""An agent of the OpenAI Agents SDK. Needs the `agents` extra, OPENAI_API_KEY and MODEL.

python examples/openai_agents_session.py "Which train do I take?"
"""

import os
import sys

from agents import Agent, RunConfig, Runner

import memstream

with memstream.connect() as client:
    kim = client.scope("kim", agent="helper")
    agent = Agent("helper", model=os.environ["MODEL"], tools=memstream.Tools(kim).openai_agents())
    session = memstream.AgentsSession(kim, "chat")
    config = RunConfig(call_model_input_filter=session.with_memory)
    print(Runner.run_sync(agent, sys.argv[1], session=session, run_config=config).final_output)
