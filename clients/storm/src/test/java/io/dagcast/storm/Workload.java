package io.dagcast.storm;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.util.HashMap;
import java.util.Map;
import org.apache.storm.Config;
import org.apache.storm.topology.BoltDeclarer;
import org.apache.storm.topology.ComponentConfigurationDeclarer;
import org.apache.storm.topology.TopologyBuilder;

/**
 * A topology of a placement request, as Storm takes it.
 *
 * @param declares whether the scheduler is told its loads
 */
record Workload(JsonNode topology, boolean declares) {
    TopologyBuilder builder() {
        TopologyBuilder builder = new TopologyBuilder();
        Map<String, BoltDeclarer> bolts = new HashMap<>();
        int bytes = topology.at("/streams/0/tuple_bytes").asInt();
        int words = Math.max(1, topology.at("/components/1/selectivity").asInt());
        for (JsonNode component : topology.get("components")) {
            String id = component.get("id").asText();
            int parallelism = component.get("parallelism").asInt();
            Load.Bolt bolt = new Load.Bolt(id, component.path("service_ms").asDouble());
            ComponentConfigurationDeclarer<?> declarer =
                    component.get("kind").asText().equals("spout")
                            ? builder.setSpout(id, new Load.Spout(bytes, words), parallelism)
                            : bolts.computeIfAbsent(id, unused -> builder.setBolt(id, bolt, parallelism));
            declarer.setNumTasks(component.path("tasks").asInt(parallelism));
            if (declares && component.has("cpu")) {
                declarer.setCPULoad(component.get("cpu").asDouble());
                declarer.setMemoryLoad(component.get("memory_mb").asDouble());
            }
        }
        for (JsonNode stream : topology.get("streams")) {
            BoltDeclarer bolt = bolts.get(stream.get("to").asText());
            String from = stream.get("from").asText();
            switch (stream.get("grouping").asText()) {
                case "shuffle" -> bolt.shuffleGrouping(from);
                case "fields" -> bolt.fieldsGrouping(from, Load.KEY);
                default -> throw new IllegalArgumentException("only shuffle and fields are built: " + stream);
            }
        }
        return builder;
    }

    Map<String, Object> conf() {
        ObjectNode conf = Json.object()
                .put(Config.TOPOLOGY_WORKERS, topology.get("workers").asInt())
                .put(
                        Config.TOPOLOGY_WORKER_MAX_HEAP_SIZE_MB,
                        topology.path("worker_heap_mb").asDouble(768))
                .put(Config.TOPOLOGY_ACKER_EXECUTORS, topology.path("ackers").asInt())
                .put(
                        Config.TOPOLOGY_DISABLE_LOADAWARE_MESSAGING,
                        !topology.path("shuffle").asText().equals("load_aware"));
        if (topology.has("max_spout_pending")) {
            conf.set(Config.TOPOLOGY_MAX_SPOUT_PENDING, topology.get("max_spout_pending"));
        }
        if (declares) {
            ObjectNode hints = conf.putObject(Settings.COMPONENTS);
            topology.get("components")
                    .forEach(component -> hints.set(component.get("id").asText(), component.deepCopy()));
            for (JsonNode stream : topology.get("streams")) {
                hints.withObjectProperty(stream.get("from").asText()).set("tuple_bytes", stream.get("tuple_bytes"));
            }
        }
        return plain(conf);
    }

    static Map<String, Object> plain(JsonNode json) {
        Map<String, Object> map = new HashMap<>();
        json.properties()
                .forEach(entry -> map.put(entry.getKey(), Json.MAPPER.convertValue(entry.getValue(), Object.class)));
        return map;
    }
}
