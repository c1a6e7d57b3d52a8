package io.dagcast.storm;

import static io.dagcast.storm.Scene.chain;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.storm.Config;
import org.apache.storm.metric.LoggingMetricsConsumer;
import org.apache.storm.scheduler.Cluster;
import org.apache.storm.scheduler.SupervisorDetails;
import org.apache.storm.scheduler.WorkerSlot;
import org.apache.storm.scheduler.resource.strategies.scheduling.ConstraintSolverStrategy;
import org.apache.storm.topology.SharedOffHeapWithinNode;
import org.apache.storm.topology.TopologyBuilder;
import org.apache.storm.tuple.Fields;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

/** What Storm knows reaches the real service, and its answer reaches Storm. Storm's own accounts are the judge. */
class PlacementTest extends WithServer {
    private Scene scene;

    @AfterEach
    void theServiceAnsweredEveryRound() {
        scene.close();
        assertEquals(0, scene.failures(), () -> scene.status("t"));
    }

    private void start(int nodes, Map<String, Object> settings) {
        if (scene != null) {
            theServiceAnsweredEveryRound();
        }
        scene = new Scene(new DagcastScheduler(), server.settings(settings));
        for (int node = 0; node < nodes; node++) {
            scene.node("n" + node, 4, 100, 2048);
        }
    }

    @Test
    void everyGroupingAndStormsOwnBoltsArePlacedWithinCapacity() throws Exception {
        start(4, Map.of());
        TopologyBuilder builder = new TopologyBuilder();
        builder.setSpout("source", new Parts.Spout(10), 2);
        builder.setBolt("keyed", new Parts.Bolt(), 2)
                .partialKeyGrouping("source", new Fields("key"))
                .addSharedMemory(new SharedOffHeapWithinNode(600, "cache"));
        builder.setBolt("near", new Parts.Bolt(), 2)
                .localOrShuffleGrouping("keyed")
                .noneGrouping("source");
        builder.setBolt("each", new Parts.Bolt(), 2).allGrouping("near").setMemoryLoad(100, 400);
        builder.setBolt("last one", new Parts.Bolt(), 1).globalGrouping("each").shuffleGrouping("near");
        Map<String, Object> conf = Map.of(
                Config.TOPOLOGY_ACKER_EXECUTORS, 3,
                Config.TOPOLOGY_ACKER_RESOURCES_ONHEAP_MEMORY_MB, 900,
                Config.TOPOLOGY_EVENTLOGGER_EXECUTORS, 1,
                Config.TOPOLOGY_METRICS_CONSUMER_REGISTER,
                        List.of(Map.of("class", LoggingMetricsConsumer.class.getName(), "parallelism.hint", 1)));
        Cluster cluster = scene.submit("t", builder, 8, conf).schedule();

        assertEquals("Placed by dagcast", scene.status("t"));
        assertEquals(14, scene.slots("t").size());
        cluster.getSupervisorsResourcesMap()
                .forEach((node, use) -> assertTrue(use.getAvailableMem() >= 0 && use.getAvailableCpu() >= 0, node));
    }

    @Test
    void hintsDecideWhichStreamIsCut() throws Exception {
        for (String heavy : List.of("a", "b")) {
            start(2, Map.of());
            var hints = Map.of(heavy, Map.of("tuple_bytes", 1_000_000));
            scene.submit("t", chain(50, 1, 1, 1), 2, Map.of("dagcast.components", hints))
                    .schedule();
            var pair = heavy.equals("a") ? Map.of("a", 1, "b", 1) : Map.of("b", 1, "c", 1);
            assertTrue(scene.workers("t").containsValue(pair), scene.workers("t")::toString);
        }
    }

    @Test
    void rulesAndNamedResourcesHold() throws Exception {
        start(3, Map.of());
        scene.node("gpu", "rack", 1, Map.of("cpu.pcore.percent", 100.0, "memory.mb", 2048.0, "gpu.count", 1.0));
        TopologyBuilder builder = chain(10, 3);
        builder.setBolt("infer", new Parts.Bolt(), 1)
                .shuffleGrouping("a")
                .setCPULoad(10)
                .addResource("gpu.count", 1);
        var spread = Map.of("kind", "spread", "components", List.of("a"), "level", "node", "max", 1);
        scene.submit("t", builder, 4, Map.of("dagcast.rules", List.of(spread))).schedule();

        assertTrue(scene.workers("t").get(new WorkerSlot("gpu", 6700)).containsKey("infer"));
        assertEquals(3, scene.nodes("t").size());
    }

    @Test
    void theResourceAwareSchedulersConstraintsHold() throws Exception {
        Map<String, Object> byPairs = Map.of(
                Config.TOPOLOGY_RAS_CONSTRAINTS,
                List.of(List.of("b", "a"), List.of("c", "c")),
                "topology.spread.components",
                List.of("a"));
        Map<String, Object> byName = Map.of(
                Config.TOPOLOGY_RAS_CONSTRAINTS,
                Map.of(
                        "a",
                        Map.of("maxNodeCoLocationCnt", 1, "incompatibleComponents", "b"),
                        "c",
                        Map.of("incompatibleComponents", List.of("c"))));
        for (Map<String, Object> constraints : List.of(byPairs, byName)) {
            start(3, Map.of());
            Cluster cluster =
                    scene.submit("t", chain(5, 3, 2, 2), 12, constraints).schedule();
            assertEquals("Placed by dagcast", scene.status("t"));
            assertEquals(3, scene.nodes("t").size());
            assertTrue(ConstraintSolverStrategy.validateSolution(
                    cluster, cluster.getTopologies().getById("t")));
        }
    }

    @Test
    void aWorkerHoldsOneExecutorOrOneComponentIfTheTopologyAsks() throws Exception {
        start(2, Map.of());
        scene.submit("t", chain(5, 2, 3), 8, Map.of(Config.TOPOLOGY_RAS_ONE_EXECUTOR_PER_WORKER, true))
                .schedule();
        assertEquals(5, scene.workers("t").size());

        start(2, Map.of());
        scene.submit("t", chain(5, 2, 3), 2, Map.of(Config.TOPOLOGY_RAS_ONE_COMPONENT_PER_WORKER, true))
                .schedule();
        assertEquals(
                Set.of(Map.of("a", 2), Map.of("b", 3)),
                Set.copyOf(scene.workers("t").values()));
    }

    @Test
    void malformedConstraintsStopNobodyElse() throws Exception {
        start(2, Map.of());
        scene.submit("good", chain(10, 1, 1), 1, Map.of());
        scene.submit("t", chain(10, 1, 1), 1, Map.of(Config.TOPOLOGY_RAS_CONSTRAINTS, List.of(List.of("a"))))
                .schedule();
        assertEquals("Placed by dagcast", scene.status("good"));
        assertTrue(scene.status("t").contains("without its streams and hints"), scene.status("t"));
    }

    @Test
    void nimbusMaySayMoreOfItsHosts() throws Exception {
        var hosts = Map.of("*", Map.of("idle_watts", 300), "n2", Map.of("idle_watts", 50));
        start(4, Map.of("dagcast.nodes", hosts, "dagcast.request", Map.of("objective", "energy")));
        scene.submit("t", chain(10, 1, 1), 1, Map.of()).schedule();
        assertEquals(Set.of("n2"), scene.nodes("t"));
    }

    @Test
    void oneTopologysBadHintsStopNobody() throws Exception {
        start(2, Map.of());
        scene.submit("good", chain(10, 1, 1), 1, Map.of());
        scene.submit("t", chain(10, 1, 1), 1, Map.of("dagcast.components", Map.of("b", Map.of("selectivity", -1))));
        scene.submit("typo", chain(10, 1, 1), 1, Map.of("dagcast.rules", List.of(Map.of("knid", "apart"))));
        scene.schedule();

        assertEquals(List.of("good", "t", "typo"), scene.running());
        assertEquals("Placed by dagcast", scene.status("good"));
        assertTrue(scene.status("t").contains("without its streams and hints"), scene.status("t"));
        assertTrue(scene.status("typo").contains("knid"), scene.status("typo"));
    }

    @Test
    void aCycleIsPlaced() throws Exception {
        start(2, Map.of());
        TopologyBuilder builder = chain(10, 1);
        builder.setBolt("retry", new Parts.Bolt(), 2).shuffleGrouping("a").shuffleGrouping("retry");
        scene.submit("t", builder, 1, Map.of()).schedule();
        assertEquals("Placed by dagcast", scene.status("t"));
    }

    @Test
    void whatDoesNotFitWaitsWithTheCauseUntilANodeJoins() throws Exception {
        start(1, Map.of());
        scene.submit("t", chain(50, 2, 2), 2, Map.of()).schedule();
        assertEquals(Map.of(), scene.slots("t"));
        assertTrue(scene.status("t").matches("(?i)Not placed by dagcast: .*cpu.*"), scene.status("t"));

        scene.node("late", 4, 100, 2048).schedule();
        assertEquals("Placed by dagcast", scene.status("t"));
    }

    @Test
    void onlyALostNodesExecutorsMove() throws Exception {
        var links = List.of(Map.of("from", "n0", "to", "n1", "latency_ms", 2));
        start(3, Map.of("dagcast.request", Map.of("network", Map.of("links", links))));
        scene.submit("t", chain(50, 2, 2), 2, Map.of()).schedule();
        String lost = Collections.min(scene.nodes("t"));
        var survivors = scene.lose(lost).slots("t");
        scene.schedule();

        assertTrue(scene.runs("t"));
        assertEquals(2, survivors.size());
        assertTrue(scene.slots("t").entrySet().containsAll(survivors.entrySet()));
    }

    @Test
    void whatCannotBeRepairedKeepsItsOtherWorkers() throws Exception {
        start(2, Map.of());
        scene.submit("t", chain(50, 2, 2), 2, Map.of()).schedule();
        var survivors = scene.lose("n0").slots("t");
        scene.schedule();
        assertEquals(survivors, scene.slots("t"));
        assertTrue(scene.status("t").startsWith("Not placed"), scene.status("t"));
    }

    @Test
    void workersStayOnABlacklistedOrSilentSupervisorWhichTakesNothingNew() throws Exception {
        start(2, Map.of());
        scene.submit("old", chain(40, 2, 2), 2, Map.of()).schedule();
        var before = scene.slots("old");
        scene.blacklist = Set.of("n0");
        scene.supervisors.remove("n1");
        scene.node("n2", 4, 100, 2048).submit("t", chain(10, 1, 1), 2, Map.of()).schedule();

        assertEquals(before, scene.slots("old"));
        assertEquals(Set.of("n2"), scene.nodes("t"));
    }

    @Test
    void aWorkerLeavesAPortThatNimbusHasWithdrawn() throws Exception {
        start(1, Map.of());
        scene.submit("old", chain(10, 1, 1), 1, Map.of()).schedule();
        WorkerSlot dead = scene.workers("old").keySet().iterator().next();
        SupervisorDetails supervisor = scene.supervisors.get("n0");
        supervisor.getAllPorts().remove(dead.getPort());
        scene.submit("t", chain(10, 1), 1, Map.of()).schedule();

        assertEquals(List.of("old", "t"), scene.running());
        assertFalse(scene.slots("old").containsValue(dead) || scene.slots("t").containsValue(dead));
    }

    @Test
    void theHeapCanSetTheNumberOfWorkers() throws Exception {
        start(2, Map.of("dagcast.workers.by.heap", true));
        Cluster cluster = scene.submit("t", chain(5, 7, 7), 1, Map.of()).schedule();
        assertTrue(scene.runs("t"));
        cluster.getWorkerResourcesMap().get("t").values().forEach(w -> assertTrue(w.get_mem_on_heap() <= 768));
    }

    @Test
    void aMoreImportantTopologyEvictsOnlyIfThatIsAllowed() throws Exception {
        for (boolean evict : List.of(false, true)) {
            start(1, Map.of("dagcast.request", Map.of("evict", evict)));
            scene.submit("old", chain(50, 1, 1), 1, Map.of()).schedule();
            scene.submit("t", chain(50, 1, 1), 1, Map.of(Config.TOPOLOGY_PRIORITY, 1))
                    .schedule();
            assertEquals(List.of(evict ? "t" : "old"), scene.running());
            assertEquals(Map.of(), scene.slots(evict ? "old" : "t"));
        }
    }

    @Test
    void aTopologyGetsTheMachinesThatNimbusGrantsAndNoOthers() throws Exception {
        start(2, Map.of("isolation.scheduler.machines", Map.of("t", 1)));
        scene.submit("t", chain(10, 1, 1), 1, Map.of());
        scene.submit("greedy", chain(10, 1, 1), 2, Map.of(Config.TOPOLOGY_ISOLATED_MACHINES, 2));
        scene.submit("plain", chain(10, 1, 1), 1, Map.of()).schedule();

        assertEquals(List.of("greedy", "plain", "t"), scene.running());
        assertEquals(scene.nodes("plain"), scene.nodes("greedy"));
        assertTrue(Collections.disjoint(scene.nodes("t"), scene.nodes("plain")));
    }
}
