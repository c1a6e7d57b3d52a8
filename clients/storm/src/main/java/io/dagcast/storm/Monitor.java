package io.dagcast.storm;

import java.io.IOException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.storm.cluster.IStateStorage;
import org.apache.storm.generated.ExecutorSummary;
import org.apache.storm.generated.GetInfoOptions;
import org.apache.storm.generated.Nimbus;
import org.apache.storm.generated.NotAliveException;
import org.apache.storm.generated.NumErrorsChoice;
import org.apache.storm.scheduler.ExecutorDetails;
import org.apache.storm.thrift.TException;
import org.apache.storm.utils.Utils;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Turns successive readings of Storm's counters into rates. */
final class Monitor {
    private static final Logger LOG = LoggerFactory.getLogger(Monitor.class);

    private final Map<String, Map<ExecutorDetails, Counters>> readings = new ConcurrentHashMap<>();
    private final Map<String, Rates> rates = new ConcurrentHashMap<>();

    /** Each topology's latest rates. They survive a worker's restart, or the declared loads would undo a move. */
    Map<String, Rates> rates() {
        return Map.copyOf(rates);
    }

    /** Records that some of the topology's workers restart, so that the next period does not count as steady. */
    void disturb(String topology) {
        readings.remove(topology);
        unsettle(topology);
    }

    /** Whether the service is told the CPU use of all the topology's executors. */
    boolean knowsCpu(Topology topology) {
        Rates known = rates.get(topology.id());
        return known != null && known.hasCpuOf(topology);
    }

    void read(Nimbus.Iface nimbus, IStateStorage heartbeats, Snapshot snapshot) throws TException {
        readings.keySet().retainAll(snapshot.topologies().keySet());
        rates.keySet().retainAll(snapshot.topologies().keySet());
        for (Topology topology : snapshot.topologies().values()) {
            String id = topology.id();
            Map<ExecutorDetails, Counters> reading = reading(nimbus, id);
            Map<ExecutorDetails, Counters> earlier = readings.put(id, reading);
            spans(topology, reading, earlier == null ? Map.of() : earlier)
                    .map(spans -> new Rates(spans, usages(heartbeats, topology), true))
                    .ifPresentOrElse(fresh -> rates.put(id, fresh), () -> unsettle(id));
        }
    }

    private void unsettle(String topology) {
        rates.computeIfPresent(topology, (unused, old) -> new Rates(old.components(), old.usages(), false));
    }

    /** Empty while the topology is paused: its silence then says nothing of its load. */
    private static Map<ExecutorDetails, Counters> reading(Nimbus.Iface nimbus, String topology) throws TException {
        GetInfoOptions options = new GetInfoOptions();
        options.set_num_err_choice(NumErrorsChoice.NONE);
        Map<ExecutorDetails, Counters> reading = new HashMap<>();
        try {
            var info = nimbus.getTopologyInfoWithOpts(topology, options);
            for (ExecutorSummary executor : info.get_executors()) {
                if (info.get_status().equals("ACTIVE") && executor.is_set_stats() && executor.get_uptime_secs() > 0) {
                    var tasks = executor.get_executor_info();
                    reading.put(
                            new ExecutorDetails(tasks.get_task_start(), tasks.get_task_end()),
                            Counters.sinceStart(executor));
                }
            }
        } catch (NotAliveException killedSinceTheSnapshot) {
            return Map.of();
        }
        return reading;
    }

    /** By task. Empty unless the topology runs the {@link LoadHook}. */
    private static Map<Integer, Usage> usages(IStateStorage heartbeats, Topology topology) {
        Map<Integer, Usage> usages = new HashMap<>();
        for (Set<ExecutorDetails> worker : Topology.byWorker(topology.running()).values()) {
            String path = Usage.path(topology.id(), worker.stream().mapToInt(ExecutorDetails::getStartTask));
            byte[] stored = heartbeats.get_worker_hb(path, false);
            try {
                usages.putAll(stored == null ? Map.of() : Usage.read(stored));
            } catch (IOException error) {
                LOG.warn("The usage in {} is unreadable: {}", path, error.toString());
            }
        }
        return usages;
    }

    /** Empty unless every executor has run from one reading to the other, and some tuple has arrived. */
    private static Optional<Map<String, List<Counters>>> spans(
            Topology topology, Map<ExecutorDetails, Counters> reading, Map<ExecutorDetails, Counters> earlier) {
        Map<String, List<Counters>> components = new HashMap<>();
        for (var component : topology.components().entrySet()) {
            if (Utils.isSystemId(component.getKey())) {
                continue;
            }
            List<Counters> spans = new ArrayList<>();
            for (ExecutorDetails executor : component.getValue().executors()) {
                Counters now = reading.get(executor);
                Counters before = earlier.get(executor);
                if (now == null || before == null || !now.follows(before)) {
                    return Optional.empty();
                }
                spans.add(now.since(before));
            }
            components.put(component.getKey(), spans);
        }
        // A stall, as while workers reconnect, says nothing of the load, and would shrink every component to one.
        boolean flows = components.values().stream().flatMap(List::stream).anyMatch(span -> span.received() > 0);
        return flows ? Optional.of(components) : Optional.empty();
    }
}
