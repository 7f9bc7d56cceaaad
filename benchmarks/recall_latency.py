"""Recall against its floor, in a scope of 1,000 messages among 100,000.

    python benchmarks/recall_latency.py LOCOMO_FOLDER [STORE]

The floor embeds the query, runs one dense and one keyword query for ten results each, and reads
those results. The two take turns on each query, and neither finds it in the embedder's cache.
"""

import sys
import tempfile
import time
from statistics import median

from stores import hundred_scopes

import memstream
from memstream.pipeline.store.points import ENTRIES, HOT
from memstream.pipeline.store.selection import select
from memstream.schemas.scope import ScopeKey


def main():
    with tempfile.TemporaryDirectory() as scratch:
        folder = sys.argv[2] if sys.argv[2:] else scratch
        questions = hundred_scopes(sys.argv[1], folder)
        with memstream.connect(folder, config={"sweep_seconds": 0}) as client:
            parts, kim = client._connection.parts, client.scope("kim", tenant="t50")
            scope, current = ScopeKey("t50", "kim"), select(flag="current")

            def floor(query):
                vector = parts.embedder.embed_query(query)
                found = parts.index.query(scope, HOT, current, vector, limit=10)
                found |= parts.index.query(scope, ENTRIES, current, query, limit=10)
                return parts.index.get(scope, list(found))

            times = {floor: [], kim.recall: [], kim.context: []}
            for query in questions * 3:
                for call, taken in times.items():
                    parts.embedder.clear()
                    start = time.perf_counter()
                    assert call(query)
                    taken.append(time.perf_counter() - start)
            least = median(times[floor])
            for call, taken in times.items():
                print(
                    f"{call.__name__}: {1000 * median(taken):.1f} ms, {median(taken) / least:.2f}"
                )


if __name__ == "__main__":
    main()
