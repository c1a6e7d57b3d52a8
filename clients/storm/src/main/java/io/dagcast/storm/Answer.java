package io.dagcast.storm;

import java.util.List;
import java.util.Map;

/** The fields that the plug-in reads from either route's answer. They are not validated yet. */
record Answer(
        List<Assignment> assignments,
        List<Unplaced> unplaced,
        List<String> evicted,
        List<Sizing> sizing,
        String reason) {

    Answer {
        assignments = orNone(assignments);
        unplaced = orNone(unplaced);
        evicted = orNone(evicted);
        sizing = orNone(sizing);
    }

    record Assignment(String topology, String component, int executor, String node, int slot) {}

    record Unplaced(String topology, String reason) {}

    record Sizing(String topology, int workers, Integer queueTuples, Map<String, Integer> parallelism) {
        Sizing {
            parallelism = Map.copyOf(parallelism);
        }
    }

    private static <T> List<T> orNone(List<T> items) {
        return items == null ? List.of() : List.copyOf(items);
    }
}
