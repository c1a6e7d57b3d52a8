package io.dagcast.storm;

import com.codahale.metrics.Meter;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicBoolean;
import org.apache.storm.cluster.ClusterStateContext;
import org.apache.storm.cluster.ClusterUtils;
import org.apache.storm.cluster.DaemonType;
import org.apache.storm.cluster.IStateStorage;
import org.apache.storm.metric.StormMetricsRegistry;
import org.apache.storm.scheduler.Cluster;
import org.apache.storm.scheduler.IScheduler;
import org.apache.storm.scheduler.Topologies;
import org.apache.storm.scheduler.TopologyDetails;
import org.apache.storm.shade.com.google.common.util.concurrent.ThreadFactoryBuilder;
import org.apache.storm.utils.NimbusClient;
import org.apache.storm.utils.ReflectionUtils;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * A Storm scheduler that asks dagcast where executors go. Name it in {@code storm.scheduler}.
 *
 * <p>Nimbus exits if its scheduler throws, and schedules nothing while it waits. So every call to the service has a
 * deadline, every answer is checked, and one of Storm's own schedulers steps in when there is no good one.
 */
public final class DagcastScheduler implements IScheduler {
    private static final Logger LOG = LoggerFactory.getLogger(DagcastScheduler.class);
    private static final int NIMBUS_TIMEOUT_MS = 60_000;

    private final Monitor monitor = new Monitor();
    private final AtomicBoolean isReplanDue = new AtomicBoolean();

    /** Calls to Nimbus need the locks that it holds while it schedules, so they are made from here. */
    private final ExecutorService background = Executors.newSingleThreadExecutor(new ThreadFactoryBuilder()
            .setNameFormat("dagcast-review")
            .setDaemon(true)
            .build());

    private Settings settings;
    private Service service;
    private Resizer resizer;
    private IScheduler fallback;
    private Meter plans;
    private Meter failures;
    private Future<?> review = CompletableFuture.completedFuture(null);
    private long reviewedAt;
    private long changedAt;
    private boolean hasReviewed;

    /** Nimbus makes the scheduler by name. */
    public DagcastScheduler() {}

    @Override
    public void prepare(Map<String, Object> conf, StormMetricsRegistry metrics) {
        settings = new Settings(conf);
        service = new Service(settings);
        resizer = new Resizer(settings, service, monitor);
        fallback = ReflectionUtils.newInstance(settings.fallback);
        fallback.prepare(conf, metrics);
        plans = metrics.registerMeter("nimbus:num-dagcast-plans");
        failures = metrics.registerMeter("nimbus:num-dagcast-failures");
        reviewedAt = changedAt = System.nanoTime();
    }

    @Override
    public void schedule(Topologies topologies, Cluster cluster) {
        if (topologies.getTopologies().isEmpty()) {
            return;
        }
        try {
            boolean mayMove = isReplanDue.getAndSet(false);
            if (mayMove || !waiting(cluster).isEmpty()) {
                place(cluster, mayMove);
            }
        } catch (Throwable error) {
            fallBack(cluster, report("placement", error));
        }
        try {
            reviewIfDue(cluster);
        } catch (Throwable error) {
            report("review", error);
        }
    }

    @Override
    public Map<String, Map<String, Double>> config() {
        return Map.of();
    }

    @Override
    public void cleanup() {
        background.shutdownNow();
        fallback.cleanup();
    }

    /**
     * The ids of the topologies that have executors without a worker, or that are spread and could have more workers.
     * Storm's {@code needsScheduling} would also name those that were packed into fewer workers on purpose.
     */
    private Set<String> waiting(Cluster cluster) {
        Set<String> ids = new HashSet<>();
        List<TopologyDetails> candidates = cluster.needsSchedulingTopologies();
        candidates.stream().filter(cluster::needsSchedulingRas).forEach(topology -> ids.add(topology.getId()));
        if (ids.size() < candidates.size() && !cluster.getAvailableSlots().isEmpty()) {
            Snapshot snapshot = Snapshot.of(cluster, settings.workersByHeap, topology -> Map.of());
            snapshot.topologies().values().stream()
                    .filter(topology -> topology.lacksWorkers() && spreads(snapshot, topology))
                    .forEach(topology -> ids.add(topology.id()));
        }
        return ids;
    }

    private boolean spreads(Snapshot snapshot, Topology topology) {
        return snapshot.spreads(topology, settings, settings.rebalances() && monitor.knowsCpu(topology));
    }

    private void place(Cluster cluster, boolean mayMove) throws ServiceException, InterruptedException {
        Snapshot snapshot = Snapshot.of(cluster, settings.workersByHeap, resizer::takeSpared);
        Request request = new Request(settings, snapshot, monitor.rates());
        if (mayMove) {
            ObjectNode rebalance = settings.rebalance.deepCopy();
            request.with("rebalance", rebalance.put("since_last_seconds", (System.nanoTime() - changedAt) / 1e9));
        }
        Answer answer = service.place(request);
        Reassignment reassignment = new Reassignment(answer, snapshot, settings, mayMove);
        reassignment.applyTo(cluster);
        plans.mark();
        if (mayMove) {
            LOG.info("Reviewed the placement: {}", Text.line(answer.reason()));
        }

        for (Topology topology : snapshot.topologies().values()) {
            String id = topology.id();
            if (reassignment.changes(topology)) {
                changedAt = System.nanoTime();
                monitor.disturb(id);
                String status = topology.isWhole() ? "Moved by dagcast: " + answer.reason() : "Placed by dagcast";
                String caveat = request.refusal(id)
                        .map(refusal -> ", without its streams and hints: " + refusal)
                        .orElse("");
                setStatus(cluster, id, status + caveat);
            }
            reassignment
                    .shortfall(topology)
                    .ifPresent(cause -> setStatus(cluster, id, "Not placed by dagcast: " + cause));
        }
    }

    /** Works on a copy, so that a fallback that throws leaves nothing half done. */
    private void fallBack(Cluster cluster, String cause) {
        try {
            Set<String> waiting = waiting(cluster);
            if (!waiting.isEmpty()) {
                Snapshot snapshot = Snapshot.of(cluster, settings.workersByHeap, topology -> Map.of());
                // Shown all topologies, DefaultScheduler would spread out those that are packed.
                Cluster copy = new Cluster(cluster) {
                    @Override
                    public boolean needsScheduling(TopologyDetails topology) {
                        Topology known = snapshot.topologies().get(topology.getId());
                        boolean isSpread = known != null && spreads(snapshot, known);
                        return isSpread ? super.needsScheduling(topology) : needsSchedulingRas(topology);
                    }
                };
                fallback.schedule(cluster.getTopologies(), copy);
                cluster.updateFrom(copy);
            }
            for (String id : waiting) {
                TopologyDetails topology = cluster.getTopologies().getById(id);
                String outcome = cluster.needsSchedulingRas(topology) ? "Not placed by " : "Placed by ";
                String name = fallback.getClass().getSimpleName();
                setStatus(cluster, id, outcome + name + ", as dagcast failed: " + cause);
                monitor.disturb(id);
            }
        } catch (Throwable error) {
            report("fallback", error);
        }
    }

    /** Started from a scheduling round, which only the leading Nimbus has. */
    private void reviewIfDue(Cluster cluster) {
        if (review.isDone() && System.nanoTime() - reviewedAt >= settings.period.toNanos()) {
            reviewedAt = System.nanoTime();
            Snapshot snapshot = Snapshot.of(cluster, settings.workersByHeap, topology -> Map.of());
            review = background.submit(() -> review(snapshot));
        }
    }

    /** Measures, then resizes a topology or else lets the next round move executors. */
    private void review(Snapshot snapshot) {
        boolean isResizing = false;
        try (NimbusClient nimbus = NimbusClient.Builder.withConf(settings.conf)
                        .withTimeout(NIMBUS_TIMEOUT_MS)
                        .build();
                IStateStorage heartbeats = ClusterUtils.mkStateStorage(
                        settings.conf, settings.conf, new ClusterStateContext(DaemonType.NIMBUS, settings.conf))) {
            monitor.read(nimbus.getClient(), heartbeats, snapshot);
            isResizing = resizer.resize(nimbus.getClient(), snapshot);
        } catch (Throwable error) {
            report("review", error);
        }
        // Rates take two readings. Without them, a restart of Nimbus would undo the moves that they had led to.
        isReplanDue.set(hasReviewed && !isResizing && settings.rebalances());
        hasReviewed = true;
    }

    /** Logs and counts a failure, and returns its cause. */
    private String report(String step, Throwable error) {
        failures.mark();
        if (error instanceof InterruptedException) {
            Thread.currentThread().interrupt();
        }
        boolean isForeseen = error instanceof ServiceException;
        String cause = Text.line(isForeseen ? error.getMessage() : error);
        LOG.warn("dagcast's {} failed: {}", step, cause, isForeseen ? null : error);
        return cause;
    }

    private static void setStatus(Cluster cluster, String topology, String text) {
        String status = Text.line(text);
        if (!status.equals(cluster.getStatus(topology))) {
            LOG.info("{}: {}", topology, status);
            cluster.setStatus(topology, status);
        }
    }
}
