"""Search by meaning: exact cosine similarity over the items of a namespace."""

import heapq
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from langchain_core.embeddings import Embeddings
from langgraph.store.base import PutOp, get_text_at_path
from numpy.typing import NDArray

from towpath_server.db import Row

Vector = NDArray[np.float32]


@dataclass(frozen=True)
class SemanticIndex:
    """An embedding model, and the fields of an item that it reads by default."""

    model: Embeddings
    fields: Sequence[str]

    async def embed_item(self, op: PutOp) -> tuple[int, bytes] | None:
        """How many vectors the item has, and their bytes."""
        if op.value is None or op.index is False:
            return None
        texts = [text for path in op.index or self.fields for text in get_text_at_path(dict(op.value), path)]
        return (len(texts), _unit(await self.model.aembed_documents(texts)).tobytes()) if texts else None

    async def embed_query(self, query: str) -> Vector:
        return _unit([await self.model.aembed_query(query)]).ravel()

    def rank(self, rows: Iterable[Row], query: Vector, count: int) -> list[tuple[Row, float | None]]:
        """The best rows, each scored by its best field. Rows with no usable vector come last."""
        scored = ((row, _score(row, query)) for row in rows)
        return heapq.nlargest(count, scored, key=lambda pair: -2 if pair[1] is None else pair[1])


def _unit(vectors: list[list[float]]) -> Vector:
    matrix = np.array(vectors, dtype="<f4")
    unit: Vector = matrix / np.maximum(np.linalg.norm(matrix, axis=1, keepdims=True), np.float32(1e-12))
    return unit


def _score(row: Row, query: Vector) -> float | None:
    if row["embedding"] is None:
        return None
    matrix = np.frombuffer(row["embedding"], dtype="<f4").reshape(row["vectors"], -1)
    return float((matrix @ query).max()) if matrix.shape[1] == len(query) else None
