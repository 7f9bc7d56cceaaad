"""Text to BM25 terms. Edge's encoder serves both indexes, so they agree on every keyword."""

from functools import cache

import qdrant_edge

from memstream.pipeline.text.searching import searchable


@cache
def _encoder() -> qdrant_edge.Bm25:
    return qdrant_edge.Bm25(
        qdrant_edge.Bm25Config(
            tokenizer=qdrant_edge.TokenizerType.Word,
            language="english",
            ascii_folding=True,
            avg_len=24,
        )
    )


def of_text(text: str) -> qdrant_edge.SparseVector:
    return _encoder().embed_document(searchable(text))


def of_query(query: str) -> qdrant_edge.SparseVector:
    return _encoder().embed_query(searchable(query))
