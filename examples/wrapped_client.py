"""Give a model client a memory. Needs `pip install openai`, OPENAI_API_KEY and MODEL.

python examples/wrapped_client.py "Which train do I take?"
"""

import os
import sys

from openai import OpenAI

import memstream

with memstream.connect() as client:
    model = memstream.wrap(OpenAI(), client.scope("kim", conversation="chat"))
    print(model.responses.create(model=os.environ["MODEL"], input=sys.argv[1]).output_text)
