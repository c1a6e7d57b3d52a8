package io.dagcast.storm;

import com.fasterxml.jackson.databind.node.ObjectNode;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.TreeMap;
import java.util.function.ToDoubleFunction;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.storm.scheduler.ExecutorDetails;

/**
 * A topology's measured load.
 *
 * @param components what each executor did, in the service's order
 * @param usages by task, if the topology runs the {@link LoadHook}
 * @param isSteady whether it is of the last period, and nothing has restarted since
 */
record Rates(Map<String, List<Counters>> components, Map<Integer, Usage> usages, boolean isSteady) {

    /** A topology under repair is placed without its CPU use, so that it never waits for a measured figure to fit. */
    boolean hasCpuOf(Topology topology) {
        return topology.isWhole()
                && topology.components().values().stream()
                        .allMatch(component -> usages.keySet().containsAll(component.tasks()));
    }

    /** @param withCpu whether to add the CPU use of the components that declare none */
    void writeTo(ObjectNode measured, Topology topology, boolean withCpu) {
        boolean hasCpu = withCpu && hasCpuOf(topology);
        topology.components().forEach((id, component) -> {
            // Storm's own components have no counters.
            List<Counters> executors = components.get(id);
            boolean isSpout = topology.details().getTopology().get_spouts().containsKey(id);
            boolean addsCpu = hasCpu && component.needs().cpu().isEmpty();
            int parallelism = component.executors().size();
            for (int index = 0; index < parallelism && (addsCpu || executors != null); index++) {
                ObjectNode json = measured.withArrayProperty("executors")
                        .addObject()
                        .put("topology", topology.id())
                        .put("component", id)
                        .put("executor", index);
                if (addsCpu) {
                    ExecutorDetails executor = component.executors().get(index);
                    IntStream tasks = IntStream.rangeClosed(executor.getStartTask(), executor.getEndTask());
                    json.put("cpu", usageOf(tasks.boxed()).cpu());
                }
                if (executors != null) {
                    // After a resize the load of the old executors is spread evenly over the new.
                    boolean isResized = parallelism != executors.size();
                    writeRates(
                            json,
                            isResized ? executors : List.of(executors.get(index)),
                            isResized ? parallelism : 1,
                            isSpout);
                }
            }
            if (executors != null) {
                writeFlows(measured, topology, id, executors);
            }
        });
    }

    private static void writeRates(ObjectNode json, List<Counters> sources, int sharers, boolean isSpout) {
        json.put("out_per_s", perSecond(sources, Counters::emitted) / sharers);
        double received = perSecond(sources, Counters::received);
        double busyMs = perSecond(sources, Counters::busyMs);
        if (!isSpout) {
            json.put("in_per_s", received / sharers);
        }
        if (received > 0 && busyMs > 0) {
            json.put("service_ms", busyMs / received);
        }
    }

    private void writeFlows(ObjectNode measured, Topology topology, String to, List<Counters> executors) {
        Map<String, Double> inflows = new TreeMap<>();
        for (Counters executor : executors) {
            executor.executed()
                    .forEach((from, tuples) -> inflows.merge(from, tuples / executor.seconds(), Double::sum));
        }
        inflows.keySet().retainAll(topology.components().keySet());
        inflows.forEach((from, rate) -> {
            ObjectNode flow = measured.withArrayProperty("flows")
                    .addObject()
                    .put("topology", topology.id())
                    .put("from", from)
                    .put("to", to)
                    .put("tuples_per_s", rate);
            sizes(topology, from, to)
                    .ifPresent(sizes -> flow.put("bytes_per_s", rate * sizes.bytes() / sizes.tuples()));
        });
    }

    /** The sampled tuples of the streams from one component to another. */
    private Optional<Usage.Sizes> sizes(Topology topology, String from, String to) {
        Usage sender = usageOf(topology.components().get(from).tasks().stream());
        return topology.details().getTopology().get_bolts().get(to).get_common().get_inputs().keySet().stream()
                .filter(input -> input.get_componentId().equals(from))
                .map(input -> sender.sizes().get(input.get_streamId()))
                .filter(Objects::nonNull)
                .reduce(Usage.Sizes::plus);
    }

    private Usage usageOf(Stream<Integer> tasks) {
        return tasks.map(usages::get).filter(Objects::nonNull).reduce(new Usage(0, Map.of()), Usage::plus);
    }

    private static double perSecond(List<Counters> executors, ToDoubleFunction<Counters> count) {
        return executors.stream()
                .mapToDouble(executor -> count.applyAsDouble(executor) / executor.seconds())
                .sum();
    }
}
