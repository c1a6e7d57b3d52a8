"""The client's rule for "the same table", on the cases that the server's tests read too."""

import json

import pytest
from conftest import PACKAGE

import dagcast

CASES = json.loads((PACKAGE.parents[1] / "tests" / "table-names.json").read_text())


def is_ordered(read, written):
    flow = dagcast.Workflow("names", None)
    flow.sql("backup", f"SELECT * FROM {read}")
    flow.sql("delete", f"DELETE FROM {written}")
    flow.sql("report", f"SELECT * FROM {read}")
    edges = flow._graph.tasks["delete"].after, flow._graph.tasks["report"].after
    assert edges in [(("backup",), ("delete",)), ((), ())]
    return edges != ((), ())


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case['a']}~{case['b']}")
def test_a_write_keeps_its_place_among_readers_of_any_spelling(case):
    """A task may run USE, so the client assumes no database. With one, a case's names are qualified by it first."""
    database = case.get("database", "").split(".") if case.get("database") else []

    def qualified(name):
        parts = name.split(".")
        prefix = database if len(parts) == 1 else database[:1] if len(parts) == 2 and len(database) > 1 else []
        return ".".join([*prefix, *parts])

    for one, other in [(case["a"], case["b"]), (case["b"], case["a"])]:
        assert is_ordered(qualified(one), qualified(other)) == case["may_be_same"], case["why"]
        assert is_ordered(one, other) or not case["may_be_same"], case["why"]
