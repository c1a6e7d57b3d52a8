package io.dagcast.storm;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import org.apache.storm.DaemonConfig;
import org.apache.storm.scheduler.WorkerSlot;

/** A snapshot and its measurements as the body of either route. */
final class Request {
    /** The service refuses a node with no CPU at all. */
    private static final double MIN_CPU = 1e-6;

    private final Settings settings;
    private final Snapshot snapshot;
    private final Map<String, Rates> measured;
    private final ObjectNode further = Json.object();
    private final Set<String> bare = new HashSet<>();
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

    /** Leaves out all that is known of a topology but its executors. */
    void strip(String topology) {
        bare.add(topology);
    }

    /** Strips a topology that the service has refused. False if that cannot help. */
    boolean stripRefused(int index, String refusal) {
        List<String> ids = List.copyOf(snapshot.topologies().keySet());
        boolean helps = index < ids.size() && bare.add(ids.get(index));
        if (helps) {
            refusals.put(ids.get(index), refusal);
        }
        return helps;
    }

    /** Why the service refused the topology, if it did. */
    Optional<String> refusal(String topology) {
        return Optional.ofNullable(refusals.get(topology));
    }

    ObjectNode json() {
        ObjectNode json = Json.object();
        if (settings.request instanceof ObjectNode fields) {
            json.setAll(fields.deepCopy());
        }
        json.setAll(further);
        json.put("fill_workers", true);
        ArrayNode nodes = json.putArray("nodes");
        snapshot.nodes().values().forEach(node -> writeNode(node, nodes.addObject()));
        writeOwners(json);
        dropStaleLinks(json);

        ArrayNode topologies = json.putArray("topologies");
        json.putArray("current");
        // Sizes follow from service times. An executor's CPU use includes its polling while it is idle.
        boolean withCpu = settings.rebalances() && !further.has("scale");
        for (Topology topology : snapshot.topologies().values()) {
            topologies.add(describe(topology));
            writeCurrent(topology, json);
            if (!bare.contains(topology.id()) && measured.containsKey(topology.id())) {
                measured.get(topology.id()).writeTo(json.withObjectProperty("measured"), topology, withCpu);
            }
        }
        return json;
    }

    private ObjectNode describe(Topology topology) {
        try {
            if (!bare.contains(topology.id())) {
                return Description.full(topology, settings);
            }
        } catch (ClassCastException | IndexOutOfBoundsException malformed) {
            bare.add(topology.id());
            refusals.put(topology.id(), "Storm cannot read its topology.ras.constraints");
        }
        return Description.bare(topology, settings);
    }

    private void writeNode(Snapshot.Node node, ObjectNode json) {
        if (node.rack() != null) {
            json.put("rack", node.rack());
        }
        node.capacity().writeTo(json);
        node.capacity().cpu().ifPresent(cpu -> json.put("cpu", Math.max(cpu, MIN_CPU)));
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

    /** A link is configured once, but its node or rack may be down. */
    private void dropStaleLinks(ObjectNode json) {
        if (json.at("/network/links") instanceof ArrayNode links) {
            Set<String> present = new HashSet<>(snapshot.nodes().keySet());
            json.get("nodes").forEach(node -> present.add(node.path("rack").asText()));
            for (var each = links.iterator(); each.hasNext(); ) {
                JsonNode link = each.next();
                if (!present.contains(link.path("from").asText())
                        || !present.contains(link.path("to").asText())) {
                    each.remove();
                }
            }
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
