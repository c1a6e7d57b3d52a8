package io.dagcast.storm;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.nio.file.Path;
import java.util.Map;
import org.apache.storm.generated.InvalidTopologyException;
import org.apache.storm.scheduler.Cluster;
import org.apache.storm.utils.ReflectionUtils;

/**
 * Storm's side of {@code bench/storm.py}. Reads a list of jobs from one file and writes their results to another.
 *
 * <p>A job has a placement {@code request}, and a {@code scheduler} to time with its {@code settings}.
 */
final class Bench {
    private Bench() {}

    public static void main(String[] arguments) {
        int status = 1;
        try {
            ArrayNode results = Json.MAPPER.createArrayNode();
            for (JsonNode job : Json.MAPPER.readTree(Path.of(arguments[0]).toFile())) {
                results.add(schedule(job));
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
        Map<String, Object> conf = Workload.plain(job.path("settings"));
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
                Workload workload = new Workload(topology, true);
                scene.submit(
                        topology.get("name").asText(),
                        workload.builder(),
                        topology.get("workers").asInt(),
                        workload.conf());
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
}
