package io.dagcast.storm;

import static io.dagcast.storm.Scene.letter;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.TreeMap;
import java.util.function.Function;
import java.util.function.Supplier;
import org.apache.storm.Config;
import org.apache.storm.DaemonConfig;
import org.apache.storm.generated.InvalidTopologyException;
import org.apache.storm.scheduler.DefaultScheduler;
import org.apache.storm.scheduler.IScheduler;
import org.apache.storm.scheduler.IsolationScheduler;
import org.apache.storm.scheduler.multitenant.MultitenantScheduler;
import org.apache.storm.scheduler.resource.ResourceAwareScheduler;
import org.apache.storm.topology.ComponentConfigurationDeclarer;
import org.apache.storm.topology.TopologyBuilder;
import org.junit.jupiter.api.Test;

/** The service's four native strategies, through the plug-in, against Storm's own classes on seeded random cases. */
class BaselineTest extends WithServer {
    private static final int CASES = Integer.getInteger("cases", 200);

    @Test
    void evenPutsEveryExecutorOnTheSamePort() throws Exception {
        Function<Scene, Object> ports =
                scene -> scene.running().stream().map(scene::slots).toList();
        compare("even", DefaultScheduler::new, random -> Map.of(), ports, (scene, random) -> {
            addNodes(scene, random, 0);
            for (int index = random.nextInt(3); index < 3; index++) {
                Map<String, Object> conf = Map.of(Config.TOPOLOGY_ACKER_EXECUTORS, random.nextInt(3));
                scene.submit(letter(index), topology(random), 1 + random.nextInt(6), conf);
                maybeSchedule(scene, random);
            }
        });
    }

    /** Storm shuffles the hosts and pairs them with workers by hash, so the hosts are alike and go unnamed. */
    @Test
    void isolationMakesTheSameWorkersAndSharesHostsAlike() throws Exception {
        Function<Random, Map<String, Object>> machines = random -> Map.of(
                DaemonConfig.ISOLATION_SCHEDULER_MACHINES, Map.of(letter(random.nextInt(3)), 1 + random.nextInt(4)));
        Function<Scene, Object> shapes = scene -> List.of(
                sorted(byNode(scene).values().stream().flatMap(List::stream).toList()),
                sorted(byNode(scene).values().stream()
                        .map(workers ->
                                workers.stream().map(worker -> worker.charAt(0)).toList())
                        .toList()));
        compare("isolation", IsolationScheduler::new, machines, shapes, (scene, random) -> {
            addNodes(scene, random, 1 + random.nextInt(4));
            for (int index = 0; index < 3; index++) {
                scene.submit(letter(index), topology(random), 1 + random.nextInt(4), Map.of());
            }
        });
    }

    /** Without ackers, here and above: Storm deals components in the order of their hashes. */
    @Test
    void multitenantPutsTheSameWorkersOnEachNode() throws Exception {
        Function<Random, Map<String, Object>> pools = random -> Map.of(
                DaemonConfig.MULTITENANT_SCHEDULER_USER_POOLS,
                Map.of("a", 1 + random.nextInt(5), "b", 1 + random.nextInt(5)));
        compare("multitenant", MultitenantScheduler::new, pools, BaselineTest::byNode, (scene, random) -> {
            addNodes(scene, random, 0);
            for (int index = 0; index < 3; index++) {
                Map<String, Object> conf = new HashMap<>();
                conf.put(Config.TOPOLOGY_SUBMITTER_USER, letter(random.nextInt(3)));
                if (random.nextInt(3) == 0) {
                    conf.put(Config.TOPOLOGY_ISOLATED_MACHINES, 1 + random.nextInt(3));
                }
                scene.submit(letter(index), topology(random), 1 + random.nextInt(6), conf);
            }
        });
    }

    @Test
    void resourceAwarePutsTheSameWorkersOnEachNode() throws Exception {
        Function<Random, Map<String, Object>> pools = random -> Map.of(
                DaemonConfig.RESOURCE_AWARE_SCHEDULER_USER_POOLS,
                Map.of("a", Map.of("cpu", 100 * random.nextInt(8), "memory", 1000 * random.nextInt(8))));
        compare("resource_aware", ResourceAwareScheduler::new, pools, BaselineTest::byNode, (scene, random) -> {
            addNodes(scene, random, 0);
            for (int index = random.nextInt(3); index < 3; index++) {
                Map<String, Object> conf = Map.of(
                        Config.TOPOLOGY_SUBMITTER_USER,
                        letter(random.nextInt(2)),
                        Config.TOPOLOGY_PRIORITY,
                        random.nextInt(30),
                        Config.TOPOLOGY_ACKER_EXECUTORS,
                        random.nextInt(4),
                        Config.TOPOLOGY_RAS_ACKER_EXECUTORS_PER_WORKER,
                        1);
                scene.submit(letter(index), topology(random), 1, conf);
                maybeSchedule(scene, random);
            }
        });
    }

    /** So that some topologies arrive together, and some at a cluster in use. */
    private static void maybeSchedule(Scene scene, Random random) {
        if (random.nextBoolean()) {
            scene.schedule();
        }
    }

    private interface Setup {
        void fill(Scene scene, Random random) throws InvalidTopologyException;
    }

    private static void compare(
            String strategy,
            Supplier<IScheduler> storms,
            Function<Random, Map<String, Object>> settings,
            Function<Scene, Object> view,
            Setup setup)
            throws InvalidTopologyException {
        List<String> differences = new ArrayList<>();
        int placed = 0;
        for (int seed = 0; seed < CASES; seed++) {
            Map<String, Object> conf = server.settings(settings.apply(random(-seed)));
            conf.put("dagcast.request", Map.of("strategy", strategy, "evict", strategy.equals("resource_aware")));
            try (Scene theirs = new Scene(storms.get(), conf);
                    Scene ours = new Scene(new DagcastScheduler(), conf)) {
                for (Scene scene : List.of(theirs, ours)) {
                    setup.fill(scene, random(seed));
                    scene.schedule();
                }
                assertEquals(0, ours.failures(), "seed " + seed + ": " + ours.status("c"));
                placed += theirs.running().size();
                if (!view.apply(theirs).equals(view.apply(ours))) {
                    differences.add("seed %d%n  Storm %s%n  ours  %s".formatted(seed, byNode(theirs), byNode(ours)));
                }
            }
        }
        assertTrue(differences.isEmpty(), () -> differences.size() + " differ:\n" + String.join("\n", differences));
        assertTrue(placed > CASES, "the cases are too tight to show much");
    }

    /** Neighbouring seeds would otherwise begin with the same draws. */
    private static Random random(int seed) {
        return new Random(seed * 0x9E3779B97F4A7C15L);
    }

    /** With this many slots each, or with 1 to 4 if that is 0. */
    private static void addNodes(Scene scene, Random random, int slots) {
        int racks = 1 + random.nextInt(3);
        for (int index = 0, nodes = 2 + random.nextInt(9); index < nodes; index++) {
            double cpu = 100 * (2 + random.nextInt(7));
            double memoryMb = 1024 * (2 + random.nextInt(7));
            scene.node(letter(index), "rack" + index % racks, slots > 0 ? slots : 1 + random.nextInt(4), cpu, memoryMb);
        }
    }

    /** Two to six components with at least four executors, each bolt reading one or two earlier components. */
    private static TopologyBuilder topology(Random random) {
        TopologyBuilder builder = new TopologyBuilder();
        for (int index = 0, size = 2 + random.nextInt(5); index < size; index++) {
            int parallelism = (index < 2 ? 2 : 1) + random.nextInt(4);
            ComponentConfigurationDeclarer<?> component = index == 0
                    ? builder.setSpout(letter(index), new Parts.Spout(10), parallelism)
                    : builder.setBolt(letter(index), new Parts.Bolt(), parallelism)
                            .shuffleGrouping(letter(random.nextInt(index)))
                            .shuffleGrouping(letter(random.nextInt(index)));
            component.setCPULoad(10 * (1 + random.nextInt(6)));
            component.setMemoryLoad(64 * (1 + random.nextInt(5)));
        }
        return builder;
    }

    /** Each node's workers, as their topology and its executors by component. Storm picks ports by hash. */
    private static Map<String, List<String>> byNode(Scene scene) {
        Map<String, List<String>> nodes = new TreeMap<>();
        for (String topology : scene.running()) {
            scene.workers(topology)
                    .forEach((slot, executors) -> nodes.computeIfAbsent(slot.getNodeId(), unused -> new ArrayList<>())
                            .add(topology + executors));
        }
        nodes.replaceAll((node, workers) -> sorted(workers));
        return nodes;
    }

    private static List<String> sorted(List<?> items) {
        return items.stream().map(Object::toString).sorted().toList();
    }
}
