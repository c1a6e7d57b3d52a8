package io.dagcast.storm;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.net.ServerSocket;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.concurrent.Callable;
import java.util.stream.IntStream;
import org.apache.storm.Config;
import org.apache.storm.DaemonConfig;
import org.apache.storm.LocalCluster;
import org.apache.storm.cluster.ClusterStateContext;
import org.apache.storm.cluster.ClusterUtils;
import org.apache.storm.generated.ExecutorSummary;
import org.apache.storm.thrift.TException;
import org.apache.storm.topology.TopologyBuilder;
import org.apache.storm.tuple.Fields;
import org.apache.storm.utils.Utils;
import org.awaitility.Awaitility;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;

/** Real Nimbus, ZooKeeper, three supervisors and their workers, against the real service. */
class LocalClusterTest extends WithServer {
    private static final Fields KEY = new Fields("key");

    private static LocalCluster storm;
    private String name;

    @BeforeAll
    static void start() throws Exception {
        int thriftPort;
        try (ServerSocket free = new ServerSocket(0)) {
            thriftPort = free.getLocalPort();
        }
        storm = new LocalCluster.Builder()
                .withSupervisors(3)
                .withPortsPerSupervisor(2)
                .withNimbusDaemon()
                .withDaemonConf(server.settings(Map.of(
                        DaemonConfig.STORM_SCHEDULER,
                        DagcastScheduler.class.getName(),
                        Config.STORM_LOCAL_HOSTNAME,
                        "localhost",
                        Config.NIMBUS_THRIFT_PORT,
                        thriftPort,
                        Config.SUPERVISOR_CPU_CAPACITY,
                        100,
                        Config.EXECUTOR_METRICS_FREQUENCY_SECS,
                        1,
                        "dagcast.period.secs",
                        3,
                        "dagcast.rebalance",
                        Map.of(),
                        "dagcast.scale",
                        Map.of())))
                .build();
    }

    @AfterAll
    static void stop() throws Exception {
        storm.close();
    }

    @AfterEach
    void kill() throws TException {
        storm.killTopologyWithOpts(name, LocalCluster.KILL_NOW);
        await("it is gone", () -> storm.getTopologySummaries().isEmpty());
    }

    @Test
    void theFallbackBridgesAnOutageAndTheServiceThenGathersTheExecutors() throws Exception {
        server.close();
        try {
            submit("outage", Scene.chain(10, 2, 2, 2), Map.of());
            awaitTuples();
            assertTrue(status().startsWith("Placed by DefaultScheduler, as dagcast failed"), status());
            assertEquals(3, workers().size());
        } finally {
            server.start();
        }
        await("it runs in one worker", () -> workers().size() == 1);
        await("the move is explained", () -> status().startsWith("Moved by dagcast"));
        awaitTuples();
    }

    /** A node holds two of the three. The hint says that the first stream is the heavy one, but the second is. */
    @Test
    void measuredRatesOverruleAWrongHint() throws Exception {
        TopologyBuilder builder = Scene.chain(45, 1);
        builder.setBolt("b", new Parts.Bolt(0, 20), 1).fieldsGrouping("a", KEY).setCPULoad(45);
        builder.setBolt("c", new Parts.Bolt(), 1).fieldsGrouping("b", KEY).setCPULoad(45);
        Map<String, Object> conf = Map.of(
                "dagcast.components", Map.of("b", Map.of("selectivity", 0.01)), Config.TOPOLOGY_ACKER_EXECUTORS, 0);
        submit("measured", builder, conf);
        await("it is placed by the hint", () -> workers().containsValue(Set.of("a", "b")));
        await("it is placed by its rates", () -> workers().containsValue(Set.of("b", "c")));
        awaitTuples();
    }

    /** A node holds two of the three, and both streams carry as many tuples. Only the hook can tell their bytes. */
    @Test
    void theHookMeasuresCpuUseAndItsSizesOverruleAWrongHint() throws Exception {
        TopologyBuilder builder = Scene.chain(45, 1);
        builder.setBolt("b", new Parts.Padder(5000), 1).fieldsGrouping("a", KEY).setCPULoad(45);
        builder.setBolt("c", new Parts.Bolt(), 1).fieldsGrouping("b", KEY).setCPULoad(45);
        submit(
                "hooked",
                builder,
                Map.of(
                        Config.TOPOLOGY_AUTO_TASK_HOOKS,
                        List.of(LoadHook.class.getName()),
                        Config.TOPOLOGY_ACKER_EXECUTORS,
                        0,
                        "dagcast.components",
                        Map.of("a", Map.of("tuple_bytes", 10_000))));
        await("it is placed by the hint", () -> workers().containsValue(Set.of("a", "b")));
        await("it is placed by its sizes", () -> workers().containsValue(Set.of("b", "c")));

        Map<String, Object> conf = storm.getDaemonConf();
        String path = Usage.path(storm.getTopologyInfoByName(name).get_id(), IntStream.of(2, 3));
        try (var heartbeats = ClusterUtils.mkStateStorage(conf, conf, new ClusterStateContext())) {
            await("the new worker reports the task of b", () -> {
                byte[] stored = heartbeats.get_worker_hb(path, false);
                Usage usage = stored == null ? null : Usage.read(stored).get(2);
                Usage.Sizes sizes = usage == null ? null : usage.sizes().get(Utils.DEFAULT_STREAM_ID);
                return sizes != null && usage.cpu() > 0 && Math.abs(sizes.bytes() / sizes.tuples() - 5000) < 10;
            });
        }
    }

    /** Up to 100 tuples a second arrive at a bolt that takes 30 ms for each. */
    @Test
    void aBottleneckIsWidened() throws Exception {
        TopologyBuilder builder = Scene.chain(10, 1);
        builder.setBolt("slow", new Parts.Bolt(30, 0), 1).shuffleGrouping("a").setNumTasks(6);
        submit("narrow", builder, Map.of("dagcast.resize", true, Config.TOPOLOGY_MESSAGE_TIMEOUT_SECS, 3));
        await("the bolt is wider", () -> {
            assertFalse(status().contains("failed"), status());
            return executors().stream()
                            .filter(executor -> executor.get_component_id().equals("slow"))
                            .count()
                    > 1;
        });
        assertFalse(status().contains("failed"), status());
        awaitTuples();
    }

    /** The spout emits once, and then nothing for an hour. */
    @Test
    void aTopologyThatStallsKeepsItsSize() throws Exception {
        TopologyBuilder builder = new TopologyBuilder();
        builder.setSpout("a", new Parts.Spout(3_600_000), 1);
        builder.setBolt("slow", new Parts.Bolt(30, 0), 3).shuffleGrouping("a");
        var hints = Map.of("slow", Map.of("service_ms", 30));
        submit("stalled", builder, Map.of("dagcast.resize", true, "dagcast.components", hints));
        await(
                "it reports",
                () -> executors().size() == 5 && executors().stream().allMatch(ExecutorSummary::is_set_stats));
        Awaitility.await()
                .dontCatchUncaughtExceptions()
                .during(Duration.ofSeconds(15))
                .atMost(Duration.ofSeconds(20))
                .until(() -> storm.getTopologyInfoByName(name).get_status().equals("ACTIVE"));
        assertEquals(5, executors().size());
    }

    private void submit(String name, TopologyBuilder builder, Map<String, Object> conf) throws TException {
        this.name = name;
        Map<String, Object> common = Map.of(
                Config.TOPOLOGY_WORKERS, 3,
                Config.TOPOLOGY_ACKER_EXECUTORS, 1,
                Config.TOPOLOGY_MAX_SPOUT_PENDING, 20,
                Config.TOPOLOGY_ENABLE_MESSAGE_TIMEOUTS, true,
                Config.TOPOLOGY_MESSAGE_TIMEOUT_SECS, 5,
                Config.TOPOLOGY_STATS_SAMPLE_RATE, 1.0);
        storm.submitTopology(name, Utils.merge(common, conf), builder.createTopology());
    }

    private void awaitTuples() {
        long before = Parts.completed(name).get();
        await("tuples are completed", () -> Parts.completed(name).get() > before + 50);
    }

    private String status() throws TException {
        return String.valueOf(storm.getTopologyInfoByName(name).get_sched_status());
    }

    private List<ExecutorSummary> executors() throws TException {
        return storm.getTopologyInfoByName(name).get_executors();
    }

    /** The components on each port. No two supervisors of a LocalCluster share a port. */
    private Map<Integer, Set<String>> workers() throws TException {
        Map<Integer, Set<String>> workers = new TreeMap<>();
        for (ExecutorSummary executor : executors()) {
            workers.computeIfAbsent(executor.get_port(), unused -> new TreeSet<>())
                    .add(executor.get_component_id());
        }
        return workers;
    }

    private static void await(String what, Callable<Boolean> condition) {
        Awaitility.await(what + " (see target/storm.log)")
                .dontCatchUncaughtExceptions()
                .pollInterval(Duration.ofMillis(200))
                .atMost(Duration.ofSeconds(Integer.getInteger("patience", 120)))
                .until(condition);
    }
}
