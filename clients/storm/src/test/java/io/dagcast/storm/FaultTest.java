package io.dagcast.storm;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.params.provider.Arguments.arguments;

import com.sun.net.httpserver.HttpHandler;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.util.HashMap;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;
import org.apache.storm.scheduler.Cluster;
import org.apache.storm.scheduler.EvenScheduler;
import org.apache.storm.scheduler.Topologies;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

/** Whatever stands at the service's address, a round ends, nothing that runs is touched, and what waits is placed. */
@Timeout(120)
class FaultTest {
    private static final String OLD = at("old", "a", 0, "n1", 0);
    private static final String SPOUT = at("new", "a", 0, "n2", 0);
    private static final String GOOD = OLD + "," + SPOUT + "," + at("new", "b", 0, "n2", 0);

    private HttpServer stub;
    private volatile HttpHandler behaviour;

    @BeforeEach
    void listen() throws IOException {
        stub = HttpServer.create(new InetSocketAddress("127.0.0.1", 0), 0);
        stub.createContext("/", exchange -> behaviour.handle(exchange));
        stub.start();
    }

    @AfterEach
    void stop() {
        stub.stop(0);
    }

    static Stream<Arguments> faults() {
        HttpHandler endless = exchange -> {
            exchange.sendResponseHeaders(200, 0);
            while (true) {
                exchange.getResponseBody().write(new byte[1 << 16]);
            }
        };
        String spoutAnd = OLD + "," + SPOUT + ",";
        String both = SPOUT + "," + at("new", "b", 0, "n2", 0);
        return Stream.of(
                arguments("answered 503", reply(503, "<html>down</html>")),
                arguments("answered 302", reply(302, "null")),
                arguments("422: two lines", reply(422, "{'detail':'two\\nlines','pointer':'/topologies/1'}")),
                arguments("422: none", reply(422, "{'detail':'none','pointer':'/topologies/7/name'}")),
                arguments("no answer from", (HttpHandler) exchange -> exchange.close()),
                arguments("exceeds 32 MiB", endless),
                arguments("unreadable", reply(200, "{'assignments':[")),
                arguments("unreadable", reply(200, "{'x':" + "[".repeat(100_000))),
                arguments("unreadable", assigning("null")),
                arguments("unreadable", assigning(GOOD.replace("'slot':0", "'slot':0.5"))),
                arguments("unreadable", assigning(GOOD.replace(",'slot':0", ""))),
                arguments("is null", reply(200, "null")),
                arguments("leaves out executors of old", reply(200, "{}")),
                arguments("leaves out executors of new", assigning(OLD + "," + SPOUT)),
                arguments("unknown executor", assigning(spoutAnd + at("new", "b", 1, "n2", 0))),
                arguments("unknown executor", assigning(spoutAnd + at("new", "z", 0, "n2", 0))),
                arguments("unknown executor", assigning(spoutAnd + at("other", "b", 0, "n2", 0))),
                arguments("unknown slot", assigning(spoutAnd + at("new", "b", 0, "n9", 0))),
                arguments("unknown slot", assigning(spoutAnd + at("new", "b", 0, "n2", -1))),
                arguments("repeats an executor", assigning(GOOD + "," + SPOUT)),
                arguments("shares a worker", assigning(spoutAnd + at("new", "b", 0, "n1", 0))),
                arguments("takes nothing new", assigning(spoutAnd + at("new", "b", 0, "barred", 0))),
                arguments("more than 1 workers", assigning(spoutAnd + at("new", "b", 0, "n2", 1))),
                arguments("overfills the CPU of n1", assigning(GOOD.replace("'n2','slot':0", "'n1','slot':1"))),
                arguments("moves old unasked", assigning(at("old", "a", 0, "n1", 1) + "," + both)),
                arguments("evicts", reply(200, "{'evicted':['old'],'assignments':[" + both + "]}")),
                arguments(
                        "leaves out executors of old",
                        reply(200, "{'unplaced':[{'topology':'old'}],'assignments':[" + both + "]}")),
                arguments(
                        "only a part of new",
                        reply(200, "{'unplaced':[{'topology':'new'}],'assignments':[" + OLD + "," + SPOUT + "]}")));
    }

    @ParameterizedTest(name = "{0}")
    @MethodSource("faults")
    void aBadAnswerIsNamedAndReplaced(String cause, HttpHandler fault) throws Exception {
        try (Scene scene = sceneWithOneRunning(Map.of())) {
            behaviour = fault;
            fallsBack(scene, cause);
        }
    }

    @Test
    void theAnswerThatThoseSpoilIsApplied() throws Exception {
        try (Scene scene = sceneWithOneRunning(Map.of())) {
            behaviour = reply(200, "{'a_later_field':1,'assignments':[" + GOOD + "]}");
            scene.schedule();
            assertEquals("Placed by dagcast", scene.status("new"));
            assertEquals(Set.of("n2"), scene.nodes("new"));

            behaviour = reply(500, "nothing waits, so nothing is asked");
            scene.schedule();
            assertEquals(0, scene.failures());
        }
    }

    @Test
    void silenceAndAStalledBodyMeetTheDeadline() throws Exception {
        HttpHandler stalled = exchange -> {
            exchange.sendResponseHeaders(200, 1000);
            exchange.getResponseBody().write('{');
            exchange.getResponseBody().flush();
        };
        for (HttpHandler fault : new HttpHandler[] {exchange -> {}, stalled}) {
            behaviour = fault;
            try (Scene scene = scene(Map.of("dagcast.deadline.secs", 0.5))) {
                scene.submit("new", Scene.chain(50, 1, 1), 1, Map.of());
                fallsBack(scene, "no answer within 500 ms");
            }
        }
    }

    @Test
    void aClosedPortFallsBackOnTheSchedulerThatIsNamed() throws Exception {
        try (Socket deaf = new Socket()) {
            deaf.bind(new InetSocketAddress("127.0.0.1", 0));
            Map<String, Object> settings =
                    Map.of("dagcast.url", "http://127.0.0.1:" + deaf.getLocalPort(), "dagcast.workers.by.heap", true);
            try (Scene scene = scene(settings)) {
                scene.submit("new", Scene.chain(50, 2, 2), 1, Map.of()).schedule();
                assertTrue(scene.status("new").startsWith("Placed by ResourceAwareScheduler"), scene.status("new"));
                assertEquals(Set.of("n1", "n2"), scene.nodes("new"));
            }
        }
    }

    /** Does its work, then fails. */
    public static final class Broken extends EvenScheduler {
        @Override
        public void schedule(Topologies topologies, Cluster cluster) {
            super.schedule(topologies, cluster);
            throw new StackOverflowError();
        }
    }

    @Test
    void aFallbackThatThrowsChangesNothing() throws Exception {
        try (Scene scene = sceneWithOneRunning(Map.of("dagcast.fallback", Broken.class.getName()))) {
            behaviour = reply(500, "{}");
            scene.schedule();
            assertTrue(scene.runs("old"));
            assertFalse(scene.runs("new"));
            assertEquals(2, scene.failures());
        }
    }

    static Stream<Arguments> badSettings() {
        return Stream.of(
                arguments("dagcast.ulr", "x"),
                arguments("dagcast.url", "planner:8080"),
                arguments("dagcast.deadline.secs", 0),
                arguments("dagcast.token.file", "target/no-such-file"),
                arguments("dagcast.rebalance", true),
                arguments("dagcast.request", Map.of("nodes", 1)));
    }

    @ParameterizedTest
    @MethodSource("badSettings")
    void aBadSettingIsNamedAtTheStart(String key, Object value) {
        var error = assertThrows(IllegalArgumentException.class, () -> scene(Map.of(key, value)));
        assertTrue(error.getMessage().startsWith(key + " "), error.getMessage());
    }

    private static void fallsBack(Scene scene, String cause) {
        var before = scene.slots("old");
        scene.schedule();
        String status = scene.status("new");
        assertTrue(status.startsWith("Placed by DefaultScheduler") && status.contains(cause), status);
        assertTrue(scene.runs("new"));
        assertEquals(before, scene.slots("old"));
        assertEquals(1, scene.failures());
    }

    private Scene scene(Map<String, Object> further) {
        Map<String, Object> settings = new HashMap<>();
        settings.put("dagcast.url", "http://127.0.0.1:" + stub.getAddress().getPort());
        settings.put("dagcast.deadline.secs", 60);
        settings.putAll(further);
        Scene scene = new Scene(new DagcastScheduler(), settings);
        scene.blacklist = Set.of("barred");
        return scene.node("n1", 2, 100, 1000).node("n2", 2, 100, 1000).node("barred", 2, 100, 1000);
    }

    private Scene sceneWithOneRunning(Map<String, Object> settings) throws Exception {
        behaviour = assigning(OLD);
        Scene scene = scene(settings).submit("old", Scene.chain(50, 1), 1, Map.of());
        scene.schedule();
        assertEquals("Placed by dagcast", scene.status("old"));
        return scene.submit("new", Scene.chain(50, 1, 1), 1, Map.of());
    }

    private static String at(String topology, String component, int executor, String node, int slot) {
        return "{'topology':'%s','component':'%s','executor':%d,'node':'%s','slot':%d}"
                .formatted(topology, component, executor, node, slot);
    }

    private static HttpHandler assigning(String assignments) {
        return reply(200, "{'assignments':[" + assignments + "]}");
    }

    private static HttpHandler reply(int status, String body) {
        byte[] bytes = body.replace('\'', '"').getBytes(UTF_8);
        return exchange -> {
            exchange.getRequestBody().readAllBytes();
            exchange.sendResponseHeaders(status, bytes.length);
            exchange.getResponseBody().write(bytes);
            exchange.close();
        };
    }
}
