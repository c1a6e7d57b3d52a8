package io.dagcast.storm;

import com.fasterxml.jackson.databind.node.ObjectNode;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.ToDoubleFunction;

/**
 * A topology's measured load.
 *
 * @param components what each executor did, in the service's order
 * @param isSteady whether it is of the last period, and nothing has restarted since
 */
record Rates(Map<String, List<Counters>> components, boolean isSteady) {

    void writeTo(ObjectNode measured, Topology topology) {
        topology.components().forEach((id, component) -> {
            List<Counters> executors = components.get(id);
            if (executors == null) {
                return;
            }
            int parallelism = component.executors().size();
            boolean isSpout = topology.details().getTopology().get_spouts().containsKey(id);
            for (int index = 0; index < parallelism; index++) {
                // After a resize the load of the old executors is spread evenly over the new.
                List<Counters> sources = parallelism == executors.size() ? List.of(executors.get(index)) : executors;
                int sharers = parallelism == executors.size() ? 1 : parallelism;
                ObjectNode json = measured.withArrayProperty("executors")
                        .addObject()
                        .put("topology", topology.id())
                        .put("component", id)
                        .put("executor", index)
                        .put("out_per_s", perSecond(sources, Counters::emitted) / sharers);
                double received = perSecond(sources, Counters::received);
                double busyMs = perSecond(sources, Counters::busyMs);
                if (!isSpout) {
                    json.put("in_per_s", received / sharers);
                }
                if (received > 0 && busyMs > 0) {
                    json.put("service_ms", busyMs / received);
                }
            }
            writeFlows(measured, topology, id, executors);
        });
    }

    private static void writeFlows(ObjectNode measured, Topology topology, String to, List<Counters> executors) {
        Map<String, Double> inflows = new TreeMap<>();
        for (Counters executor : executors) {
            executor.executed()
                    .forEach((from, tuples) -> inflows.merge(from, tuples / executor.seconds(), Double::sum));
        }
        inflows.keySet().retainAll(topology.components().keySet());
        inflows.forEach((from, rate) -> measured.withArrayProperty("flows")
                .addObject()
                .put("topology", topology.id())
                .put("from", from)
                .put("to", to)
                .put("tuples_per_s", rate));
    }

    private static double perSecond(List<Counters> executors, ToDoubleFunction<Counters> count) {
        return executors.stream()
                .mapToDouble(executor -> count.applyAsDouble(executor) / executor.seconds())
                .sum();
    }
}
