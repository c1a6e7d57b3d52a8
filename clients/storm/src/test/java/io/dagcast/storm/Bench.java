package io.dagcast.storm;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import org.apache.storm.Config;
import org.apache.storm.generated.InvalidTopologyException;
import org.apache.storm.scheduler.Cluster;
import org.apache.storm.topology.BoltDeclarer;
import org.apache.storm.topology.ComponentConfigurationDeclarer;
import org.apache.storm.topology.TopologyBuilder;
import org.apache.storm.tuple.Fields;
import org.apache.storm.utils.ReflectionUtils;

/**
 * Storm's side of {@code bench/storm.py}. Reads a list of jobs from one file and writes their results to another.
 *
 * <p>A job has a placement {@code request}, and either a {@code scheduler} to time with its {@code settings}, or the
 * {@code hops} of tuples to count under the request's {@code current} assignment.
 */
final class Bench {
    private Bench() {}

    public static void main(String[] arguments) {
        int status = 1;
        try (BenchCluster cluster = new BenchCluster()) {
            ArrayNode results = Json.MAPPER.createArrayNode();
            for (JsonNode job : Json.MAPPER.readTree(Path.of(arguments[0]).toFile())) {
                results.add(job.has("scheduler") ? schedule(job) : cluster.run(job));
            }
            Json.MAPPER.writeValue(Path.of(arguments[1]).toFile(), results);
            status = 0;
        } catch (Exception error) {
            error.printStackTrace();
        }
        // Storm leaves threads behind.
        Runtime.getRuntime().halt(status);
    }

    private static ObjectNode schedule(JsonNode job) throws InvalidTopologyException {
        Map<String, Object> conf = new HashMap<>();
        job.path("settings").properties().forEach(entry -> conf.put(entry.getKey(), plain(entry.getValue())));
        try (Scene scene =
                new Scene(ReflectionUtils.newInstance(job.get("scheduler").asText()), conf)) {
            for (JsonNode node : job.at("/request/nodes")) {
                scene.node(
                        node.get("id").asText(),
                        node.get("rack").asText(),
                        node.get("slots").asInt(),
                        node.get("cpu").asDouble(),
                        node.get("memory_mb").asDouble());
            }
            for (JsonNode topology : job.at("/request/topologies")) {
                scene.submit(
                        topology.get("name").asText(),
                        build(topology),
                        topology.get("workers").asInt(),
                        conf(topology));
            }
            Cluster cluster = scene.cluster();
            long start = System.nanoTime();
            scene.schedule(cluster);
            ObjectNode result = Json.object().put("seconds", (System.nanoTime() - start) / 1e9);

            result.set("statuses", Json.MAPPER.valueToTree(cluster.getStatusMap()));
            Settings none = new Settings(Map.of());
            Snapshot snapshot = Snapshot.of(cluster, false, topology -> Map.of());
            return result.set(
                    "assignments", new Request(none, snapshot, Map.of()).json().withArrayProperty("current"));
        }
    }

    static TopologyBuilder build(JsonNode topology) {
        TopologyBuilder builder = new TopologyBuilder();
        Map<String, BoltDeclarer> bolts = new HashMap<>();
        for (JsonNode component : topology.get("components")) {
            String id = component.get("id").asText();
            int parallelism = component.get("parallelism").asInt();
            ComponentConfigurationDeclarer<?> declarer =
                    component.get("kind").asText().equals("spout")
                            ? builder.setSpout(id, new Parts.Spout(5), parallelism)
                            : bolts.computeIfAbsent(
                                    id, unused -> builder.setBolt(id, new BenchCluster.Relay(), parallelism));
            declarer.setCPULoad(component.get("cpu").asDouble());
            declarer.setMemoryLoad(component.get("memory_mb").asDouble());
        }
        for (JsonNode stream : topology.get("streams")) {
            BoltDeclarer bolt = bolts.get(stream.get("to").asText());
            String from = stream.get("from").asText();
            switch (stream.get("grouping").asText()) {
                case "shuffle" -> bolt.shuffleGrouping(from);
                case "fields" -> bolt.fieldsGrouping(from, new Fields("key"));
                default -> throw new IllegalArgumentException("only shuffle and fields are built: " + stream);
            }
        }
        return builder;
    }

    static Map<String, Object> conf(JsonNode topology) {
        ObjectNode hints = Json.object();
        topology.get("components")
                .forEach(component -> hints.set(component.get("id").asText(), component.deepCopy()));
        for (JsonNode stream : topology.get("streams")) {
            hints.withObjectProperty(stream.get("from").asText()).set("tuple_bytes", stream.get("tuple_bytes"));
        }
        return Map.of(
                Settings.COMPONENTS, plain(hints),
                Config.TOPOLOGY_WORKERS, topology.get("workers").asInt(),
                Config.TOPOLOGY_WORKER_MAX_HEAP_SIZE_MB,
                        topology.path("worker_heap_mb").asDouble(768),
                Config.TOPOLOGY_ACKER_EXECUTORS, topology.path("ackers").asInt(),
                Config.TOPOLOGY_DISABLE_LOADAWARE_MESSAGING,
                        !topology.path("shuffle").asText().equals("load_aware"));
    }

    private static Object plain(JsonNode value) {
        return Json.MAPPER.convertValue(value, Object.class);
    }
}
