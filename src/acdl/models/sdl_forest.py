"""SDL's greedy choice of edges."""

import heapq
import math

import numpy as np

from acdl._utils.types import Array


def _phi(value: float) -> float:
    return value * math.log(value) if value > 0 else 0.0


class Forest:
    """A growing set of edges, with each component's class counts."""

    def __init__(self, edges: Array, weights: Array, labels: Array) -> None:
        self.edges, self.weights = edges.tolist(), weights.tolist()
        self.n_parts = self._n_nodes = len(labels)
        # The weight of a node's unselected edges stays in its self-loop.
        self._loops = np.bincount(edges.ravel(), np.repeat(weights, 2), len(labels)).tolist()
        self._parents = list(range(len(labels)))
        self._counts = [{label: 1} for label in labels.tolist()]
        self._majorities = [1] * len(labels)

    def gains(self, edge: int) -> tuple[float, float] | None:
        """The rise in entropy rate and in discrimination, or None if the edge closes a cycle."""
        i, j = self.edges[edge]
        a, b = self._root(i), self._root(j)
        if a == b:
            return None
        weight, first, second = self.weights[edge], self._loops[i], self._loops[j]
        entropy = _phi(first) + _phi(second) - _phi(first - weight) - _phi(second - weight)
        lost = self._majorities[a] + self._majorities[b] - self._joint_majority(a, b)
        return max(entropy - 2 * _phi(weight), 0.0), 1 - lost / self._n_nodes

    def add(self, edge: int) -> None:
        i, j = self.edges[edge]
        a, b = sorted((self._root(i), self._root(j)), key=self._majorities.__getitem__)
        self._loops[i] -= self.weights[edge]
        self._loops[j] -= self.weights[edge]
        self._majorities[b] = self._joint_majority(a, b)
        for label, count in self._counts[a].items():
            self._counts[b][label] = self._counts[b].get(label, 0) + count
        self._parents[a] = b
        self.n_parts -= 1

    def components(self) -> Array:
        return np.unique([self._root(i) for i in range(self._n_nodes)], return_inverse=True)[1]

    def _joint_majority(self, a: int, b: int) -> int:
        best, others = self._majorities[b], self._counts[b]
        for label, count in self._counts[a].items():
            best = max(best, count + others.get(label, 0))
        return best

    def _root(self, node: int) -> int:
        parents = self._parents
        while parents[node] != node:
            parents[node] = parents[parents[node]]
            node = parents[node]
        return node


def grow(forest: Forest, n_parts: int, balance: float) -> list[int]:
    """Add edges lazily by gain until `n_parts` components remain; return them in order."""
    first = np.array([forest.gains(edge) for edge in range(len(forest.edges))])
    weight = float(balance * first[:, 0].max() / first[:, 1].max())
    heap = [(-(rate + weight * purity), edge) for edge, (rate, purity) in enumerate(first.tolist())]
    heapq.heapify(heap)
    chosen = []
    while forest.n_parts > n_parts:
        _, edge = heapq.heappop(heap)
        if (gains := forest.gains(edge)) is None:
            continue
        entry = (-(gains[0] + weight * gains[1]), edge)
        if heap and heap[0] < entry:
            heapq.heappush(heap, entry)
        else:
            forest.add(edge)
            chosen.append(edge)
    return chosen
