"""A Mem0 program, with its import and config changed.

python examples/from_mem0.py "Which train do I take?"
"""

import sys

from memstream.mem0 import Memory

memory = Memory.from_config({"memstream": {}})
memory.add("I moved to Berlin.", user_id="kim")
for hit in memory.search(sys.argv[1], filters={"user_id": "kim"})["results"]:
    print(hit["memory"])
