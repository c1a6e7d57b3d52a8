package io.dagcast.storm;

import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.function.Function;
import org.apache.storm.scheduler.Cluster;
import org.apache.storm.scheduler.ExecutorDetails;
import org.apache.storm.scheduler.SchedulerAssignment;
import org.apache.storm.scheduler.SupervisorDetails;
import org.apache.storm.scheduler.TopologyDetails;
import org.apache.storm.scheduler.WorkerSlot;
import org.apache.storm.utils.Utils;

/**
 * The cluster at one scheduling round, safe to read from another thread.
 *
 * @param topologies by id, oldest first
 */
record Snapshot(SortedMap<String, Node> nodes, Map<String, Topology> topologies) {

    /** @param ports ascending; a slot is an index into them */
    record Node(String id, String host, String rack, List<Integer> ports, Resources capacity, boolean isSchedulable) {}

    /** @param spared where executors ran whose assignment Nimbus hides, by topology, as it does during a rebalance */
    static Snapshot of(
            Cluster cluster, boolean workersByHeap, Function<String, Map<ExecutorDetails, WorkerSlot>> spared) {
        Map<String, Topology> topologies = new LinkedHashMap<>();
        cluster.getTopologies().getTopologies().stream()
                .filter(details -> !details.getExecutors().isEmpty())
                .sorted(Comparator.comparingInt(TopologyDetails::getLaunchTime).thenComparing(TopologyDetails::getId))
                .forEach(details -> topologies.put(
                        details.getId(), Topology.of(details, running(cluster, details, spared), workersByHeap)));

        Map<String, String> racks = new HashMap<>();
        cluster.getNetworkTopography().forEach((rack, hosts) -> hosts.forEach(host -> racks.put(host, rack)));
        SortedMap<String, Node> nodes = new TreeMap<>();
        for (SupervisorDetails supervisor : cluster.getSupervisors().values()) {
            String id = supervisor.getId();
            String host = supervisor.getHost();
            List<Integer> ports = supervisor.getAllPorts().stream().sorted().toList();
            Resources capacity = Resources.offeredBy(supervisor, workersByHeap);
            nodes.put(id, new Node(id, host, racks.get(host), ports, capacity, !cluster.isBlackListed(id)));
        }

        // Workers outlive their supervisor, as during its upgrade. They stay, on a node that takes nothing new.
        Snapshot snapshot = new Snapshot(nodes, topologies);
        snapshot.use(Topology::running)
                .forEach((id, used) -> nodes.computeIfAbsent(id, unused -> {
                    List<Integer> ports = topologies.values().stream()
                            .flatMap(topology -> topology.running().values().stream())
                            .filter(slot -> slot.getNodeId().equals(id))
                            .map(WorkerSlot::getPort)
                            .distinct()
                            .sorted()
                            .toList();
                    return new Node(id, id, null, ports, used, false);
                }));
        return snapshot;
    }

    private static Map<ExecutorDetails, WorkerSlot> running(
            Cluster cluster, TopologyDetails details, Function<String, Map<ExecutorDetails, WorkerSlot>> spared) {
        SchedulerAssignment assignment = cluster.getAssignmentById(details.getId());
        Map<ExecutorDetails, WorkerSlot> running = new HashMap<>();
        if (assignment != null) {
            running.putAll(assignment.getExecutorToSlot());
        } else {
            running.putAll(spared.apply(details.getId()));
            running.values().removeIf(cluster::isSlotOccupied);
        }
        running.keySet().retainAll(details.getExecutors());
        // Nimbus withdraws the port of a worker in which any executor has died, so the others there must move too.
        running.values().removeIf(slot -> {
            SupervisorDetails supervisor = cluster.getSupervisorById(slot.getNodeId());
            return supervisor != null && !supervisor.getAllPorts().contains(slot.getPort());
        });
        return running;
    }

    Snapshot with(Topology topology) {
        Map<String, Topology> changed = new LinkedHashMap<>(topologies);
        changed.put(topology.id(), topology);
        return new Snapshot(nodes, changed);
    }

    /**
     * Whether the service spreads a topology over all the workers that it asks for, as Storm's default scheduler does.
     * It packs one only if the CPU of every component and of every usable node is known.
     */
    boolean spreads(Topology topology, Settings settings, boolean isCpuMeasured) {
        boolean isLoadKnown = isCpuMeasured
                || topology.components().entrySet().stream()
                        .allMatch(it -> Utils.isSystemId(it.getKey())
                                || it.getValue().needs().cpu().isPresent());
        boolean isCapacityKnown = nodes.values().stream()
                .filter(node -> node.isSchedulable && !node.ports.isEmpty())
                .allMatch(node -> node.capacity.cpu().isPresent() || settings.declaresCpu(node.host));
        return settings.maySpread() && !(isLoadKnown && isCapacityKnown);
    }

    /** What an assignment takes of each node that it uses. */
    Map<String, Resources> use(Function<Topology, Map<ExecutorDetails, WorkerSlot>> assignment) {
        Map<String, Resources> used = new HashMap<>();
        for (Topology topology : topologies.values()) {
            Map<ExecutorDetails, WorkerSlot> slots = assignment.apply(topology);
            for (Topology.Component component : topology.components().values()) {
                for (ExecutorDetails executor : component.executors()) {
                    if (slots.containsKey(executor)) {
                        used.merge(slots.get(executor).getNodeId(), component.needs(), Resources::plus);
                    }
                }
            }
        }
        return used;
    }
}
