package io.dagcast.storm;

import static io.dagcast.storm.Scene.letter;
import static org.junit.jupiter.api.Assertions.assertAll;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.net.InetSocketAddress;
import java.net.Socket;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.ToIntFunction;
import java.util.stream.IntStream;
import org.apache.storm.Config;
import org.apache.storm.generated.InvalidTopologyException;
import org.apache.storm.scheduler.DefaultScheduler;
import org.apache.storm.scheduler.ExecutorDetails;
import org.apache.storm.scheduler.WorkerSlot;
import org.apache.storm.topology.ComponentConfigurationDeclarer;
import org.apache.storm.topology.TopologyBuilder;
import org.apache.storm.tuple.Fields;
import org.junit.jupiter.api.Test;

/**
 * With no settings, the plug-in does no worse than Storm's DefaultScheduler. Each seeded case is a random history in
 * which topologies arrive and supervisors die, join or are blacklisted. Both schedulers get the same state each round.
 */
class OutOfTheBoxTest extends WithServer {
    private static final int CASES = Integer.getInteger("cases", 40);
    private static final int FIRST_SEED = Integer.getInteger("seed", 0);
    private static final int ROUNDS = 8;

    /** Loads are declared, or capacities, or neither. With both, dagcast packs and refuses to overbook. */
    private enum Declared {
        NOTHING,
        LOADS,
        CAPACITIES
    }

    private int repairs;
    private int growths;

    @Test
    void noRoundIsWorseThanTheDefaultSchedulers() throws Exception {
        compare(server.settings(Map.of()), true);
    }

    @Test
    void norWhileTheServiceIsDown() throws Exception {
        try (Socket deaf = new Socket()) {
            deaf.bind(new InetSocketAddress("127.0.0.1", 0));
            compare(Map.of("dagcast.url", "http://127.0.0.1:" + deaf.getLocalPort()), false);
        }
    }

    private void compare(Map<String, Object> settings, boolean isServiceUp) {
        assertAll(IntStream.range(FIRST_SEED, FIRST_SEED + CASES)
                .mapToObj(seed -> () -> compareHistory(seed, settings, isServiceUp)));
        assertTrue(repairs > CASES / 4 && growths > CASES / 8, repairs + " repairs and " + growths + " growths");
    }

    private void compareHistory(int seed, Map<String, Object> settings, boolean isServiceUp)
            throws InvalidTopologyException {
        Random random = new Random(seed * 0x9E3779B97F4A7C15L);
        Declared declared = Declared.values()[seed % 3];
        Map<String, Integer> workersAsked = new HashMap<>();
        try (Scene storms = new Scene(new DefaultScheduler(), settings);
                Scene ours = new Scene(new DagcastScheduler(), settings)) {
            for (int round = 0; round < ROUNDS; round++) {
                long event = random.nextLong();
                change(storms, round, declared, new Random(event), workersAsked);
                change(ours, round, declared, new Random(event), workersAsked);
                compareRound(storms, ours, workersAsked, "seed %d, round %d".formatted(seed, round));
            }
            assertEquals(isServiceUp, ours.failures() == 0, "seed " + seed);
        }
    }

    private void compareRound(Scene storms, Scene ours, Map<String, Integer> workersAsked, String round) {
        Map<String, Map<ExecutorDetails, WorkerSlot>> before = new HashMap<>();
        workersAsked.keySet().forEach(name -> before.put(name, ours.slots(name)));
        List<String> wereWhole = ours.running();
        List<String> due = workersAsked.keySet().stream()
                .filter(name -> !ours.runs(name)
                        || ours.workers(name).size()
                                < Math.min(
                                        workersAsked.get(name), ours.slots(name).size()))
                .toList();
        var shownBefore = show(ours, due);
        storms.copyAssignments(ours);
        storms.schedule();
        ours.schedule();

        String where = "%s%n  before %s%n  Storm  %s%n  ours   %s%n"
                .formatted(round, shownBefore, show(storms, due), show(ours, due));
        assertTrue(ours.running().containsAll(wereWhole), where + "a topology was stopped");
        assertTrue(ours.running().size() >= storms.running().size(), where + "fewer topologies run");
        assertTrue(allWorkers(ours) >= allWorkers(storms), where + "fewer workers run");
        for (String name : workersAsked.keySet()) {
            assertTrue(due.contains(name) || before.get(name).equals(ours.slots(name)), where + "moved " + name);
        }
        // Where topologies compete for slots, Storm serves them in hash order, so only the totals can be compared.
        if (due.size() != 1 || !storms.runs(due.get(0))) {
            return;
        }
        String name = due.get(0);
        Map<String, ToIntFunction<Scene>> costs = new HashMap<>();
        costs.put("missing workers", scene -> -scene.workers(name).size());
        costs.put(
                "largest worker",
                scene -> max(Topology.byWorker(scene.slots(name)).values().stream()
                        .map(Set::size)
                        .toList()));
        costs.put("restarts", scene -> restarts(before.get(name), scene.slots(name)));
        if (before.get(name).isEmpty()) {
            costs.put("unused hosts", scene -> -scene.nodes(name).size());
            costs.put(
                    "workers on one host",
                    scene -> max(scene.nodes(name).stream()
                            .map(node -> (int) scene.workers(name).keySet().stream()
                                    .filter(slot -> slot.getNodeId().equals(node))
                                    .count())
                            .toList()));
            costs.put("bunched components", scene -> scene.workers(name).values().stream()
                    .flatMap(worker -> worker.values().stream())
                    .mapToInt(count -> count * count)
                    .sum());
        } else if (restarts(before.get(name), storms.slots(name)) == 0) {
            costs.put("unused hosts", scene -> -scene.nodes(name).size());
        }
        costs.forEach((cost, of) -> assertTrue(of.applyAsInt(ours) <= of.applyAsInt(storms), where + cost));
        repairs += !wereWhole.contains(name) && !before.get(name).isEmpty() ? 1 : 0;
        growths += wereWhole.contains(name) && !before.get(name).equals(ours.slots(name)) ? 1 : 0;
    }

    private static void change(Scene scene, int round, Declared declared, Random random, Map<String, Integer> asked)
            throws InvalidTopologyException {
        List<String> nodes = List.copyOf(new TreeSet<>(scene.supervisors.keySet()));
        int event = round == 0 ? 0 : random.nextInt(10);
        for (int index = 0, count = round == 0 ? 1 + random.nextInt(6) : event >= 7 ? 1 : 0; index < count; index++) {
            boolean declares = declared == Declared.CAPACITIES;
            double cpu = declares ? 100 * (1 + random.nextInt(16)) : 400;
            scene.node(
                    "n" + round + index, 1 + random.nextInt(4), cpu, declares ? 1024 * (1 + random.nextInt(8)) : 4096);
        }
        if (event < 3) {
            int workers = 1 + random.nextInt(8);
            Map<String, Object> conf = Map.of(Config.TOPOLOGY_ACKER_EXECUTORS, random.nextBoolean() ? workers : 0);
            scene.submit(letter(round), topology(random, declared), workers, conf);
            asked.put(letter(round), workers);
        } else if (event < 6 && nodes.size() > 1) {
            scene.lose(nodes.get(random.nextInt(nodes.size())));
        } else if (event == 6) {
            scene.blacklist = random.nextBoolean() ? Set.of(nodes.get(random.nextInt(nodes.size()))) : Set.of();
        }
    }

    private static TopologyBuilder topology(Random random, Declared declared) {
        TopologyBuilder builder = new TopologyBuilder();
        for (int index = 0, size = 1 + random.nextInt(4); index < size; index++) {
            int parallelism = 1 + random.nextInt(random.nextInt(4) == 0 ? 40 : 6);
            ComponentConfigurationDeclarer<?> component;
            if (index == 0) {
                component = builder.setSpout(letter(index), new Parts.Spout(10), parallelism);
            } else {
                var bolt = builder.setBolt(letter(index), new Parts.Bolt(), parallelism);
                String sender = letter(random.nextInt(index));
                component = random.nextBoolean()
                        ? bolt.shuffleGrouping(sender)
                        : bolt.fieldsGrouping(sender, new Fields("key"));
            }
            if (declared == Declared.LOADS) {
                component.setCPULoad(10 * (1 + random.nextInt(10)));
                component.setMemoryLoad(128 * (1 + random.nextInt(8)));
            }
        }
        return builder;
    }

    private static List<String> show(Scene scene, List<String> names) {
        return names.stream()
                .map(name -> name + (scene.runs(name) ? "" : " (waits)") + scene.workers(name))
                .toList();
    }

    private static int allWorkers(Scene scene) {
        return scene.running().stream()
                .mapToInt(name -> scene.workers(name).size())
                .sum();
    }

    private static int restarts(Map<ExecutorDetails, WorkerSlot> before, Map<ExecutorDetails, WorkerSlot> after) {
        var workers = Topology.byWorker(after);
        return (int) Topology.byWorker(before).entrySet().stream()
                .filter(worker -> !worker.getValue().equals(workers.get(worker.getKey())))
                .count();
    }

    private static int max(Collection<Integer> values) {
        return values.stream().mapToInt(Integer::intValue).max().orElse(0);
    }
}
