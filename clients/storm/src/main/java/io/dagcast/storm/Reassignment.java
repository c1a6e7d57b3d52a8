package io.dagcast.storm;

import static io.dagcast.storm.ServiceException.require;

import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import org.apache.storm.scheduler.Cluster;
import org.apache.storm.scheduler.ExecutorDetails;
import org.apache.storm.scheduler.SchedulerAssignment;
import org.apache.storm.scheduler.WorkerSlot;

/** An answer that has been checked against the cluster, so that applying it cannot fail half-way. */
final class Reassignment {
    private final Snapshot snapshot;
    private final Map<String, Map<ExecutorDetails, WorkerSlot>> placed = new HashMap<>();
    private final Map<String, String> unplaced = new HashMap<>();
    private final Set<String> evicted;

    /** @param mayMove whether the request allowed executors that run to move */
    Reassignment(Answer answer, Snapshot snapshot, Settings settings, boolean mayMove) throws ServiceException {
        this.snapshot = snapshot;
        evicted = Set.copyOf(answer.evicted());
        require(evicted.isEmpty() || settings.evicts(), "evicts, which was not allowed");
        answer.unplaced().forEach(entry -> unplaced.put(entry.topology(), String.valueOf(entry.reason())));

        Map<WorkerSlot, String> holders = new HashMap<>();
        for (Answer.Assignment assignment : answer.assignments()) {
            read(assignment, holders);
        }
        for (Topology topology : snapshot.topologies().values()) {
            boolean mayFill =
                    (topology.lacksWorkers() || !topology.isWhole()) && snapshot.spreads(topology, settings, false);
            check(topology, mayMove || mayFill || settings.evicts());
        }
        if (settings.keepsCapacity()) {
            checkCapacity();
        }
    }

    private void read(Answer.Assignment assignment, Map<WorkerSlot, String> holders) throws ServiceException {
        Topology topology = snapshot.topologies().get(assignment.topology());
        Topology.Component component =
                topology == null ? null : topology.components().get(Objects.toString(assignment.component(), ""));
        require(
                component != null
                        && isIndex(assignment.executor(), component.executors().size()),
                "has an unknown executor: %s",
                assignment);
        Snapshot.Node node = snapshot.nodes().get(Objects.toString(assignment.node(), ""));
        require(node != null && isIndex(assignment.slot(), node.ports().size()), "has an unknown slot: %s", assignment);

        ExecutorDetails executor = component.executors().get(assignment.executor());
        WorkerSlot slot = new WorkerSlot(node.id(), node.ports().get(assignment.slot()));
        require(
                node.isSchedulable() || slot.equals(topology.running().get(executor)),
                "uses a node that takes nothing new: %s",
                assignment);
        require(
                holders.computeIfAbsent(slot, unused -> topology.id()).equals(topology.id()),
                "shares a worker between topologies: %s",
                assignment);
        WorkerSlot earlier =
                placed.computeIfAbsent(topology.id(), unused -> new HashMap<>()).put(executor, slot);
        require(earlier == null, "repeats an executor: %s", assignment);
    }

    private void check(Topology topology, boolean mayMove) throws ServiceException {
        String id = topology.id();
        Map<ExecutorDetails, WorkerSlot> slots = slots(topology);
        if (slots.size() < topology.executorCount()) {
            boolean isExcused = evicted.contains(id) || unplaced.containsKey(id) && !topology.isWhole();
            require(isExcused, "leaves out executors of %s", id);
            require(topology.running().entrySet().containsAll(slots.entrySet()), "places only a part of %s", id);
            return;
        }
        require(mayMove || slots.entrySet().containsAll(topology.running().entrySet()), "moves %s unasked", id);
        int allowed = Math.max(
                topology.maxWorkers(), Set.copyOf(topology.running().values()).size());
        require(Set.copyOf(slots.values()).size() <= allowed, "gives %s more than %d workers", id, allowed);
    }

    /** The fallback may have overfilled a node. Such a node may stay overfilled, but must not get fuller. */
    private void checkCapacity() throws ServiceException {
        Map<String, Resources> before = snapshot.use(Topology::running);
        for (var use : snapshot.use(this::slots).entrySet()) {
            Optional<String> excess = use.getValue()
                    .exceeding(
                            snapshot.nodes().get(use.getKey()).capacity(),
                            before.getOrDefault(use.getKey(), Resources.NONE));
            require(excess.isEmpty(), "overfills the %s of %s", excess.orElse(""), use.getKey());
        }
    }

    /** Why the topology does not run completely under this reassignment, if it does not. */
    Optional<String> shortfall(Topology topology) {
        if (slots(topology).size() == topology.executorCount()) {
            return Optional.empty();
        }
        return Optional.of(unplaced.getOrDefault(topology.id(), "evicted for a more important topology"));
    }

    boolean changes(Topology topology) {
        return shortfall(topology).isEmpty() && !slots(topology).equals(topology.running());
    }

    /** Touches only the workers whose executors change, since each of those restarts. */
    void applyTo(Cluster cluster) {
        Set<String> gaining = new HashSet<>();
        for (Topology topology : snapshot.topologies().values()) {
            slots(topology).forEach((executor, slot) -> {
                if (!slot.equals(topology.running().get(executor))) {
                    gaining.add(slot.getNodeId());
                }
            });
        }
        for (Topology topology : snapshot.topologies().values()) {
            SchedulerAssignment assignment = cluster.getAssignmentById(topology.id());
            if (assignment == null) {
                continue;
            }
            // A topology that cannot be repaired keeps its surviving workers, unless another needs their node.
            boolean staysDamaged = shortfall(topology).isPresent() && !evicted.contains(topology.id());
            Map<WorkerSlot, Set<ExecutorDetails>> wanted = Topology.byWorker(slots(topology));
            Topology.byWorker(assignment.getExecutorToSlot()).forEach((slot, executors) -> {
                boolean isKept = staysDamaged && !wanted.containsKey(slot) && !gaining.contains(slot.getNodeId());
                if (!isKept && !executors.equals(wanted.get(slot))) {
                    cluster.freeSlot(slot);
                }
            });
        }
        placed.forEach((id, slots) -> Topology.byWorker(slots).forEach((slot, executors) -> {
            if (!cluster.isSlotOccupied(slot)) {
                cluster.assign(slot, id, executors);
            }
        }));
    }

    private Map<ExecutorDetails, WorkerSlot> slots(Topology topology) {
        return placed.getOrDefault(topology.id(), Map.of());
    }

    private static boolean isIndex(int index, int size) {
        return 0 <= index && index < size;
    }
}
