package io.dagcast.storm;

import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.stream.IntStream;
import org.apache.storm.scheduler.ExecutorDetails;
import org.apache.storm.scheduler.TopologyDetails;
import org.apache.storm.scheduler.WorkerSlot;
import org.apache.storm.utils.Utils;

/**
 * A topology with its executors numbered as the service numbers them.
 *
 * @param components Storm's own too, such as the ackers
 * @param running where executors run now
 */
record Topology(
        TopologyDetails details,
        SortedMap<String, Component> components,
        int maxWorkers,
        Map<ExecutorDetails, WorkerSlot> running) {

    /**
     * @param executors by first task
     * @param needs of each executor
     */
    record Component(List<ExecutorDetails> executors, Resources needs) {
        List<Integer> tasks() {
            return executors.stream()
                    .flatMap(executor -> IntStream.rangeClosed(executor.getStartTask(), executor.getEndTask())
                            .boxed())
                    .toList();
        }

        /** Cuts the tasks as Nimbus will. */
        Component resized(int parallelism) {
            return new Component(
                    Utils.partitionFixed(parallelism, tasks()).stream()
                            .map(range -> new ExecutorDetails(range.get(0), range.get(range.size() - 1)))
                            .toList(),
                    needs);
        }
    }

    static Topology of(TopologyDetails details, Map<ExecutorDetails, WorkerSlot> running, boolean workersByHeap) {
        SortedMap<String, Component> components = new TreeMap<>();
        details.getComponentToExecutors().forEach((id, unordered) -> {
            List<ExecutorDetails> executors = unordered.stream()
                    .sorted(Comparator.comparingInt(ExecutorDetails::getStartTask))
                    .toList();
            components.put(id, new Component(executors, Resources.neededBy(details, executors.get(0), workersByHeap)));
        });
        int maxWorkers = workersByHeap ? details.getExecutors().size() : details.getNumWorkers();
        return new Topology(details, components, Math.max(1, maxWorkers), Map.copyOf(running));
    }

    String id() {
        return details.getId();
    }

    int executorCount() {
        return components.values().stream()
                .mapToInt(component -> component.executors.size())
                .sum();
    }

    boolean isWhole() {
        return running.size() == executorCount();
    }

    /** Whether it runs in fewer workers than it asks for and has executors for. */
    boolean lacksWorkers() {
        return Set.copyOf(running.values()).size() < Math.min(maxWorkers, executorCount());
    }

    /** The topology after a rebalance. Workers that lose no executor stay, if a worker is left for the others. */
    Topology resized(Map<String, Integer> parallelism, int workers) {
        SortedMap<String, Component> resized = new TreeMap<>(components);
        parallelism.forEach((id, count) -> resized.put(id, components.get(id).resized(count)));
        Set<ExecutorDetails> executors = new HashSet<>();
        resized.values().forEach(component -> executors.addAll(component.executors));

        Map<WorkerSlot, Set<ExecutorDetails>> intact = byWorker(running);
        intact.values().removeIf(worker -> !executors.containsAll(worker));
        Map<ExecutorDetails, WorkerSlot> staying = new HashMap<>(running);
        staying.values().retainAll(intact.keySet());
        boolean hasRoom = intact.size() + (staying.size() < executors.size() ? 1 : 0) <= workers;
        return new Topology(details, resized, workers, hasRoom ? staying : Map.of());
    }

    static Map<WorkerSlot, Set<ExecutorDetails>> byWorker(Map<ExecutorDetails, WorkerSlot> slots) {
        Map<WorkerSlot, Set<ExecutorDetails>> workers = new HashMap<>();
        slots.forEach((executor, slot) ->
                workers.computeIfAbsent(slot, unused -> new HashSet<>()).add(executor));
        return workers;
    }
}
