package io.dagcast.storm;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.LongAdder;
import org.apache.storm.Config;
import org.apache.storm.DaemonConfig;
import org.apache.storm.LocalCluster;
import org.apache.storm.ProcessSimulator;
import org.apache.storm.generated.ExecutorSummary;
import org.apache.storm.scheduler.Cluster;
import org.apache.storm.scheduler.EvenScheduler;
import org.apache.storm.scheduler.ExecutorDetails;
import org.apache.storm.scheduler.Topologies;
import org.apache.storm.scheduler.WorkerSlot;
import org.apache.storm.task.TopologyContext;
import org.apache.storm.topology.BasicOutputCollector;
import org.apache.storm.topology.OutputFieldsDeclarer;
import org.apache.storm.topology.base.BaseBasicBolt;
import org.apache.storm.tuple.Fields;
import org.apache.storm.tuple.Tuple;
import org.awaitility.Awaitility;

/** Runs given assignments on a LocalCluster, and counts the tuples that Storm sends from one supervisor to another. */
final class BenchCluster implements AutoCloseable {
    private static final Map<Integer, String> NODE_BY_TASK = new ConcurrentHashMap<>();
    private static final LongAdder HOPS = new LongAdder();
    private static final LongAdder CROSSINGS = new LongAdder();
    private static volatile JsonNode assignments;

    private LocalCluster storm;

    /** The first job's nodes serve for all. */
    ObjectNode run(JsonNode job) throws Exception {
        if (storm == null) {
            storm = new LocalCluster.Builder()
                    .withSupervisors(0)
                    .withDaemonConf(DaemonConfig.STORM_SCHEDULER, Pinned.class.getName())
                    .withDaemonConf(Config.SUPERVISOR_WORKER_SHUTDOWN_SLEEP_SECS, 1)
                    .withDaemonConf(Config.EXECUTOR_METRICS_FREQUENCY_SECS, 1)
                    .build();
            for (JsonNode node : job.at("/request/nodes")) {
                storm.addSupervisor(node.get("slots").asInt(), node.get("id").asText());
            }
        }
        JsonNode topology = job.at("/request/topologies/0");
        String name = topology.get("name").asText();
        assignments = job.at("/request/current");
        storm.submitTopology(name, Bench.conf(topology), Bench.build(topology).createTopology());

        // Workers start one by one, and the first would count for too much.
        await(() -> {
            var executors = storm.getTopologyInfoByName(name).get_executors();
            return !executors.isEmpty() && executors.stream().allMatch(ExecutorSummary::is_set_stats);
        });
        Thread.sleep(1000);
        HOPS.reset();
        CROSSINGS.reset();
        await(() -> HOPS.sum() >= job.get("hops").asLong());
        ObjectNode result = Json.object().put("crossing_share", CROSSINGS.doubleValue() / HOPS.sum());

        storm.killTopologyWithOpts(name, LocalCluster.KILL_NOW);
        await(() -> ProcessSimulator.getAllProcessHandles().isEmpty()
                && storm.getTopologySummaries().isEmpty());
        return result;
    }

    private static void await(Callable<Boolean> condition) {
        Awaitility.await()
                .dontCatchUncaughtExceptions()
                .atMost(Duration.ofMinutes(2))
                .until(condition);
    }

    @Override
    public void close() throws Exception {
        if (storm != null) {
            storm.close();
        }
    }

    /** Places a topology as the job says. */
    public static final class Pinned extends EvenScheduler {
        @Override
        public void schedule(Topologies topologies, Cluster cluster) {
            Snapshot snapshot = Snapshot.of(cluster, false, topology -> Map.of());
            for (Topology topology : snapshot.topologies().values()) {
                if (!topology.running().isEmpty()) {
                    continue;
                }
                Map<ExecutorDetails, WorkerSlot> slots = new HashMap<>();
                for (JsonNode at : assignments) {
                    Snapshot.Node node = snapshot.nodes().get(at.get("node").asText());
                    Topology.Component component =
                            topology.components().get(at.get("component").asText());
                    ExecutorDetails executor =
                            component.executors().get(at.get("executor").asInt());
                    slots.put(
                            executor,
                            new WorkerSlot(
                                    node.id(), node.ports().get(at.get("slot").asInt())));
                    NODE_BY_TASK.put(executor.getStartTask(), node.id());
                }
                Topology.byWorker(slots).forEach((slot, executors) -> cluster.assign(slot, topology.id(), executors));
            }
        }
    }

    /** Passes each tuple on, and counts it. */
    static final class Relay extends BaseBasicBolt {
        private static final long serialVersionUID = 1L;

        private String node;

        @Override
        public void prepare(Map<String, Object> conf, TopologyContext context) {
            node = NODE_BY_TASK.get(context.getThisTaskId());
        }

        @Override
        public void execute(Tuple tuple, BasicOutputCollector collector) {
            HOPS.increment();
            CROSSINGS.add(NODE_BY_TASK.get(tuple.getSourceTask()).equals(node) ? 0 : 1);
            collector.emit(tuple.getValues());
        }

        @Override
        public void declareOutputFields(OutputFieldsDeclarer declarer) {
            declarer.declare(new Fields("key"));
        }
    }
}
