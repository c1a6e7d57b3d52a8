package io.dagcast.storm;

import static io.dagcast.storm.ServiceException.require;

import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.storm.Config;
import org.apache.storm.generated.Nimbus;
import org.apache.storm.generated.RebalanceOptions;
import org.apache.storm.scheduler.ExecutorDetails;
import org.apache.storm.scheduler.WorkerSlot;
import org.apache.storm.thrift.TException;
import org.apache.storm.utils.Utils;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Asks the service for new sizes, and has Nimbus rebalance to them. */
final class Resizer {
    private static final Logger LOG = LoggerFactory.getLogger(Resizer.class);

    /** Storm allocates a queue whole, so an absurd length would end the workers. */
    private static final int MAX_QUEUE_TUPLES = 1 << 22;

    private final Settings settings;
    private final Service service;
    private final Monitor monitor;
    private final Map<String, Map<ExecutorDetails, WorkerSlot>> spared = new ConcurrentHashMap<>();

    Resizer(Settings settings, Service service, Monitor monitor) {
        this.settings = settings;
        this.service = service;
        this.monitor = monitor;
    }

    /** Returns the workers that a resize need not restart. It does so only once, so that a retry may move them. */
    Map<ExecutorDetails, WorkerSlot> takeSpared(String topology) {
        return Optional.ofNullable(spared.remove(topology)).orElse(Map.of());
    }

    /** Resizes at most one topology, so that two never count on the same room. Returns whether it did. */
    boolean resize(Nimbus.Iface nimbus, Snapshot snapshot) throws ServiceException, InterruptedException, TException {
        spared.keySet().retainAll(snapshot.topologies().keySet());
        Map<String, Rates> rates = monitor.rates();
        if (settings.scale.isMissingNode()
                || snapshot.topologies().values().stream().noneMatch(topology -> isReady(topology, rates))) {
            return false;
        }
        Request request = new Request(settings, snapshot, rates).with("scale", settings.scale);
        // The other topologies are sent without loads, so they keep their sizes and their share of the cluster.
        snapshot.topologies().values().stream()
                .filter(topology -> !isReady(topology, rates))
                .forEach(topology -> request.strip(topology.id()));
        Answer answer = service.scale(request);
        for (Answer.Sizing sizing : answer.sizing()) {
            Topology topology = snapshot.topologies().get(sizing.topology());
            require(topology != null, "sizes an unknown topology: %s", sizing);
            if (!isReady(topology, rates) || request.refusal(topology.id()).isPresent()) {
                continue;
            }
            RebalanceOptions options = options(topology, sizing);
            if (options.get_num_executors().isEmpty() && !options.is_set_topology_conf_overrides()) {
                continue;
            }
            Topology resized =
                    topology.resized(options.get_num_executors(), Math.max(topology.maxWorkers(), sizing.workers()));

            // Nimbus stops the old workers whether or not the new ones find room.
            Snapshot trial = snapshot.with(resized);
            Reassignment reassignment =
                    new Reassignment(service.place(new Request(settings, trial, rates)), trial, settings, false);
            if (reassignment.shortfall(resized).isPresent()) {
                LOG.warn(
                        "{} keeps its size: {}",
                        topology.id(),
                        Text.line(reassignment.shortfall(resized).get()));
                continue;
            }
            LOG.info("Resizing {} to {}: {}", topology.id(), Text.line(sizing), Text.line(answer.reason()));
            spared.put(topology.id(), resized.running());
            monitor.disturb(topology.id());
            nimbus.rebalance(topology.details().getName(), options);
            return true;
        }
        return false;
    }

    private static boolean isReady(Topology topology, Map<String, Rates> rates) {
        return Json.setting(topology.details().getConf(), Settings.RESIZE).asBoolean()
                && topology.isWhole()
                && rates.containsKey(topology.id())
                && rates.get(topology.id()).isSteady();
    }

    /** Holds only what differs from the present. */
    private RebalanceOptions options(Topology topology, Answer.Sizing sizing) throws ServiceException {
        Map<String, Integer> executors = new HashMap<>();
        for (var entry : sizing.parallelism().entrySet()) {
            Topology.Component component = topology.components().get(entry.getKey());
            int count = entry.getValue();
            require(
                    component != null && 0 < count && count <= component.tasks().size(),
                    "has no such size: %s",
                    sizing);
            if (count != component.executors().size() && !Utils.isSystemId(entry.getKey())) {
                executors.put(entry.getKey(), count);
            }
        }
        RebalanceOptions options = new RebalanceOptions();
        options.set_num_executors(executors);

        // The number of workers is a maximum, so it never needs to fall.
        if (sizing.workers() > topology.maxWorkers() && !settings.workersByHeap) {
            options.set_num_workers(sizing.workers());
        }
        Map<String, Object> conf = topology.details().getConf();
        Integer queue = sizing.queueTuples();
        if (queue != null
                && queue
                        > Json.setting(conf, Config.TOPOLOGY_EXECUTOR_RECEIVE_BUFFER_SIZE)
                                .asInt()) {
            require(queue <= MAX_QUEUE_TUPLES, "has too long a queue: %s", sizing);
            options.set_topology_conf_overrides(Json.object()
                    .put(Config.TOPOLOGY_EXECUTOR_RECEIVE_BUFFER_SIZE, queue)
                    .toString());
        }
        return options;
    }
}
