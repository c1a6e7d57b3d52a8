"""The cluster and the topologies of storm_runs.py, in the terms of `POST /v1/placements`."""

import itertools

from server import Json

HOSTS = 4
NODE = {"slots": 2, "cpu": 100, "memory_mb": 4096, "bandwidth_bytes_per_s": 1_000_000}
TUPLE_BYTES = 2000
WORDS_IN_A_SENTENCE = 5
# What Storm's resource-aware scheduler and dagcast are told of each executor. No topology then fits on two nodes.
NEEDS = {"cpu": 20, "memory_mb": 64}
COMMON = {"workers": HOSTS, "ackers": HOSTS}


def shape(name: str, edges: list[tuple[str, str]]) -> Json:
    """Three executors of each component. A bolt waits a millisecond for each tuple, and passes it on."""
    components = [
        {"id": part, "parallelism": 3, **NEEDS}
        | ({"kind": "spout"} if part.startswith("spout") else {"kind": "bolt", "service_ms": 1})
        for part in dict.fromkeys(itertools.chain(*edges))
    ]
    streams = [{"from": a, "to": b, "grouping": "shuffle", "tuple_bytes": TUPLE_BYTES} for a, b in edges]
    return {"name": name, **COMMON, "components": components, "streams": streams}


# Load.java draws the words from a Zipf distribution, in which the commonest of 1,000 is 23% of all.
WORD_COUNT = {
    "name": "words",
    **COMMON,
    "components": [
        {"id": "sentences", "kind": "spout", "parallelism": 3, **NEEDS},
        {"id": "split", "kind": "bolt", "parallelism": 3, "selectivity": WORDS_IN_A_SENTENCE, **NEEDS},
        {"id": "count", "kind": "bolt", "parallelism": 6, **NEEDS},
    ],
    "streams": [
        {"from": "sentences", "to": "split", "grouping": "shuffle", "tuple_bytes": TUPLE_BYTES},
        {"from": "split", "to": "count", "grouping": "fields", "tuple_bytes": TUPLE_BYTES // WORDS_IN_A_SENTENCE},
    ],
}

TOPOLOGIES = {
    topology["name"]: topology
    for topology in [
        shape("linear", [("spout", "b1"), ("b1", "b2"), ("b2", "b3")]),
        shape("diamond", [edge for middle in ("b1", "b2", "b3") for edge in (("spout", middle), (middle, "sink"))]),
        shape("star", [("spout1", "hub"), ("spout2", "hub"), ("hub", "b1"), ("hub", "b2")]),
        WORD_COUNT,
    ]
}

# One executor of `slow` handles about 200 tuples a second, and its tasks allow four.
NARROW = {
    "name": "narrow",
    **COMMON,
    "components": [
        {"id": "spout", "kind": "spout", "parallelism": 1},
        {"id": "slow", "kind": "bolt", "parallelism": 1, "tasks": 4, "service_ms": 5},
    ],
    "streams": [{"from": "spout", "to": "slow", "grouping": "shuffle", "tuple_bytes": 100}],
}
