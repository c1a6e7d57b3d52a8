package io.dagcast.storm;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import org.apache.storm.Config;
import org.apache.storm.DaemonConfig;
import org.apache.storm.daemon.Acker;
import org.apache.storm.generated.Bolt;
import org.apache.storm.generated.Grouping;
import org.apache.storm.scheduler.TopologyDetails;

/** One topology in the service's terms. */
final class Description {
    /** The hints that a topology may give for a component. Its size and resources always come from Storm. */
    private static final List<String> HINTS = List.of("rate_per_s", "selectivity", "service_ms", "task_shares");

    private Description() {}

    /** The executors, and the terms on which the cluster admits them. */
    static ObjectNode bare(Topology topology, Settings settings) {
        TopologyDetails details = topology.details();
        ObjectNode json = Json.object()
                .put("name", topology.id())
                .put("workers", topology.maxWorkers())
                .put("priority", details.getTopologyPriority());
        if (details.getTopologySubmitter() != null) {
            json.put("owner", details.getTopologySubmitter());
        }
        if (settings.workersByHeap) {
            json.put("worker_heap_mb", details.getTopologyWorkerMaxHeapSize());
        }
        copy(isolatedNodes(details, settings), json, "isolated_nodes");

        topology.components().forEach((id, component) -> {
            ObjectNode entry = json.withArrayProperty("components")
                    .addObject()
                    .put("id", id)
                    .put("kind", details.getTopology().get_spouts().containsKey(id) ? "spout" : "bolt")
                    .put("parallelism", component.executors().size())
                    .put("tasks", component.tasks().size());
            component.needs().writeTo(entry);
            if (id.equals(Acker.ACKER_COMPONENT_ID)) {
                json.put("ackers", component.executors().size());
            }
        });
        json.putArray("streams");
        return json;
    }

    /** With the streams, and what the topology's configuration says about its load. */
    static ObjectNode full(Topology topology, Settings settings) {
        Map<String, Object> conf = topology.details().getConf();
        ObjectNode json = bare(topology, settings);
        boolean isEven =
                Json.setting(conf, Config.TOPOLOGY_DISABLE_LOADAWARE_MESSAGING).asBoolean();
        json.put("shuffle", isEven ? "even" : "load_aware");
        copy(Json.setting(conf, Config.TOPOLOGY_EXECUTOR_RECEIVE_BUFFER_SIZE), json, "queue_tuples");
        // Storm takes 0 to mean no limit.
        JsonNode maxPending = Json.setting(conf, Config.TOPOLOGY_MAX_SPOUT_PENDING);
        if (maxPending.asInt() > 0) {
            json.put("max_spout_pending", maxPending.asInt());
        }
        copy(Json.setting(conf, Settings.RULES), json, "rules");
        // The service refuses rules that are no list, and says so.
        if (!json.has("rules") || json.get("rules").isArray()) {
            json.withArrayProperty("rules").addAll(Constraints.of(topology));
        }

        JsonNode hints = Json.setting(conf, Settings.COMPONENTS);
        for (JsonNode component : json.get("components")) {
            JsonNode hinted = hints.path(component.get("id").asText());
            HINTS.forEach(hint -> copy(hinted.path(hint), (ObjectNode) component, hint));
        }
        shares(topology).forEach((edge, share) -> {
            ObjectNode stream = json.withArrayProperty("streams")
                    .addObject()
                    .put("from", edge.from)
                    .put("to", edge.to)
                    .put("grouping", edge.grouping);
            // If a share is left out, the service guesses one that keeps a cycle's rates finite.
            if (share < 1) {
                stream.put("share", share);
            }
            copy(hints.path(edge.from).path("tuple_bytes"), stream, "tuple_bytes");
        });
        return json;
    }

    /** As in Storm, a topology may ask for machines of its own only if its owner has a pool. */
    private static JsonNode isolatedNodes(TopologyDetails details, Settings settings) {
        JsonNode granted = Json.setting(settings.conf, DaemonConfig.ISOLATION_SCHEDULER_MACHINES)
                .path(details.getName());
        boolean hasPool = Json.setting(settings.conf, DaemonConfig.MULTITENANT_SCHEDULER_USER_POOLS)
                .has(details.getTopologySubmitter());
        return granted.isMissingNode() && hasPool
                ? Json.setting(details.getConf(), Config.TOPOLOGY_ISOLATED_MACHINES)
                : granted;
    }

    private record Edge(String from, String to, String grouping) {}

    /** Until it is measured, a sender's output is taken to be split evenly over its named streams. */
    private static Map<Edge, Double> shares(Topology topology) {
        Map<String, Bolt> bolts = topology.details().getTopology().get_bolts();
        Map<String, Set<String>> outputs = new HashMap<>();
        for (Bolt bolt : bolts.values()) {
            bolt.get_common().get_inputs().keySet().forEach(input -> outputs.computeIfAbsent(
                            input.get_componentId(), unused -> new HashSet<>())
                    .add(input.get_streamId()));
        }
        Map<Edge, Double> shares = new TreeMap<>(
                Comparator.comparing(Edge::from).thenComparing(Edge::to).thenComparing(Edge::grouping));
        bolts.forEach((to, bolt) -> bolt.get_common().get_inputs().forEach((input, grouping) -> {
            String from = input.get_componentId();
            if (topology.components().containsKey(from) && topology.components().containsKey(to)) {
                shares.merge(
                        new Edge(from, to, name(grouping)),
                        1.0 / outputs.get(from).size(),
                        Double::sum);
            }
        }));
        return shares;
    }

    private static String name(Grouping grouping) {
        return switch (grouping.getSetField()) {
            case SHUFFLE -> "shuffle";
            case LOCAL_OR_SHUFFLE -> "local_or_shuffle";
            case ALL -> "all";
            case DIRECT -> "direct";
            case FIELDS -> grouping.get_fields().isEmpty() ? "global" : "fields";
                // Like `fields`, these ignore where a receiver runs. To learn more would load a user's class.
            case NONE, CUSTOM_OBJECT, CUSTOM_SERIALIZED -> "fields";
        };
    }

    private static void copy(JsonNode value, ObjectNode json, String field) {
        if (!value.isMissingNode()) {
            json.set(field, value);
        }
    }
}
