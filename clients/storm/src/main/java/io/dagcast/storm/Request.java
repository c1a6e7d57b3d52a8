package io.dagcast.storm;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import org.apache.storm.DaemonConfig;
import org.apache.storm.scheduler.WorkerSlot;

/** A snapshot and its measurements as the body of either route. */
final class Request {
    private final Settings settings;
    private final Snapshot snapshot;
    private final Map<String, Rates> measured;
    private final ObjectNode further = Json.object();
    private final Map<String, String> refusals = new HashMap<>();

    Request(Settings settings, Snapshot snapshot, Map<String, Rates> measured) {
        this.settings = settings;
        this.snapshot = snapshot;
        this.measured = measured;
    }

    Request with(String field, JsonNode value) {
        further.set(field, value);
        return this;
    }

    /** Leaves out all that a topology says about itself but its executors. False if that cannot help. */
    boolean strip(int index, String refusal) {
        List<String> ids = List.copyOf(snapshot.topologies().keySet());
        return index < ids.size() && refusals.putIfAbsent(ids.get(index), refusal) == null;
    }

    /** Why the topology was stripped, if it was. */
    Optional<String> refusal(String topology) {
        return Optional.ofNullable(refusals.get(topology));
    }

    ObjectNode json() {
        ObjectNode json = Json.object();
        if (settings.request instanceof ObjectNode fields) {
            json.setAll(fields);
        }
        json.setAll(further);
        ArrayNode nodes = json.putArray("nodes");
        snapshot.nodes().values().forEach(node -> writeNode(node, nodes.addObject()));
        writeOwners(json);

        ArrayNode topologies = json.putArray("topologies");
        for (Topology topology : snapshot.topologies().values()) {
            boolean isStripped = refusals.containsKey(topology.id());
            topologies.add(isStripped ? Description.bare(topology, settings) : Description.full(topology, settings));
            writeCurrent(topology, json);
            if (!isStripped && measured.containsKey(topology.id())) {
                measured.get(topology.id()).writeTo(json.withObjectProperty("measured"), topology);
            }
        }
        return json;
    }

    private void writeNode(Snapshot.Node node, ObjectNode json) {
        if (node.rack() != null) {
            json.put("rack", node.rack());
        }
        node.capacity().writeTo(json);
        json.put("schedulable", true);
        for (String key : List.of("*", node.host())) {
            if (settings.nodes.path(key) instanceof ObjectNode fields) {
                json.setAll(fields);
            }
        }
        json.put("id", node.id()).put("slots", node.ports().size());
        if (!node.isSchedulable()) {
            json.put("schedulable", false);
        }
    }

    private void writeOwners(ObjectNode json) {
        Map<String, ObjectNode> owners = new TreeMap<>();
        for (var pool : Json.setting(settings.conf, DaemonConfig.MULTITENANT_SCHEDULER_USER_POOLS)
                .properties()) {
            owners.put(pool.getKey(), Json.object().set("max_nodes", pool.getValue()));
        }
        for (var pool : Json.setting(settings.conf, DaemonConfig.RESOURCE_AWARE_SCHEDULER_USER_POOLS)
                .properties()) {
            owners.computeIfAbsent(pool.getKey(), unused -> Json.object())
                    .put("guaranteed_cpu", pool.getValue().path("cpu").asDouble())
                    .put("guaranteed_memory_mb", pool.getValue().path("memory").asDouble());
        }
        owners.forEach((id, owner) -> json.withArrayProperty("owners").add(owner.put("id", id)));
    }

    private void writeCurrent(Topology topology, ObjectNode json) {
        topology.components().forEach((id, component) -> {
            for (int index = 0; index < component.executors().size(); index++) {
                WorkerSlot slot = topology.running().get(component.executors().get(index));
                if (slot != null) {
                    json.withArrayProperty("current")
                            .addObject()
                            .put("topology", topology.id())
                            .put("component", id)
                            .put("executor", index)
                            .put("node", slot.getNodeId())
                            .put(
                                    "slot",
                                    snapshot.nodes()
                                            .get(slot.getNodeId())
                                            .ports()
                                            .indexOf(slot.getPort()));
                }
            }
        });
    }
}
