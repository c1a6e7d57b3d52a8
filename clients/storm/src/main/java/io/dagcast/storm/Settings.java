package io.dagcast.storm;

import com.fasterxml.jackson.databind.JsonNode;
import java.io.IOException;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Predicate;
import org.apache.storm.scheduler.DefaultScheduler;
import org.apache.storm.scheduler.resource.ResourceAwareScheduler;

/** What Nimbus's own configuration says. A topology's configuration cannot change any of it. */
final class Settings {
    /** The keys of a topology's configuration. Nimbus's may hold defaults for them. */
    static final String COMPONENTS = "dagcast.components", RULES = "dagcast.rules", RESIZE = "dagcast.resize";

    private static final String URL = "dagcast.url",
            TOKEN_FILE = "dagcast.token.file",
            DEADLINE = "dagcast.deadline.secs",
            PERIOD = "dagcast.period.secs",
            FALLBACK = "dagcast.fallback",
            BY_HEAP = "dagcast.workers.by.heap",
            REQUEST = "dagcast.request",
            NODES = "dagcast.nodes",
            REBALANCE = "dagcast.rebalance",
            SCALE = "dagcast.scale";
    private static final List<String> KEYS = List.of(
            URL,
            TOKEN_FILE,
            DEADLINE,
            PERIOD,
            FALLBACK,
            BY_HEAP,
            REQUEST,
            NODES,
            REBALANCE,
            SCALE,
            COMPONENTS,
            RULES,
            RESIZE);
    private static final List<String> REQUEST_FIELDS =
            List.of("strategy", "objective", "effort", "limits", "network", "evict");

    final URI url;
    final Optional<String> token;
    final Duration deadline;
    final Duration period;
    final String fallback;
    final boolean workersByHeap;
    final JsonNode request;
    final JsonNode nodes;
    final JsonNode rebalance;
    final JsonNode scale;
    final Map<String, Object> conf;

    /** Throws an {@link IllegalArgumentException} that names the key at fault. */
    Settings(Map<String, Object> conf) {
        this.conf = conf;
        for (String key : conf.keySet()) {
            check(!key.startsWith("dagcast.") || KEYS.contains(key), key, "is unknown; the settings are " + KEYS);
        }
        url = address(read(URL, JsonNode::isTextual, "text").asText("http://127.0.0.1:8080"));
        token = Optional.ofNullable(
                        read(TOKEN_FILE, JsonNode::isTextual, "a path").textValue())
                .map(Settings::token);
        deadline = seconds(DEADLINE, 5);
        period = seconds(PERIOD, 300);
        request = read(REQUEST, JsonNode::isObject, "a map");
        request.fieldNames()
                .forEachRemaining(field -> check(
                        REQUEST_FIELDS.contains(field), REQUEST, "has `" + field + "`; it takes " + REQUEST_FIELDS));
        nodes = read(NODES, JsonNode::isObject, "a map");
        nodes.forEach(node -> check(node.isObject(), NODES, "must map each host to a map"));
        rebalance = read(REBALANCE, JsonNode::isObject, "a map");
        scale = read(SCALE, JsonNode::isObject, "a map");
        workersByHeap = read(BY_HEAP, JsonNode::isBoolean, "true or false")
                .asBoolean(strategy().equals("resource_aware"));
        Class<?> storms = workersByHeap ? ResourceAwareScheduler.class : DefaultScheduler.class;
        fallback = read(FALLBACK, JsonNode::isTextual, "a class name").asText(storms.getName());
    }

    /** Whether the strategy promises to overfill no node. The survey's other rules do not look at capacity. */
    boolean keepsCapacity() {
        return Set.of("search", "resource_aware").contains(strategy());
    }

    /** Whether a topology that runs may have to make room for another. */
    boolean evicts() {
        return request.path("evict").asBoolean()
                || Set.of("isolation", "multitenant").contains(strategy());
    }

    /** Whether the service spreads a topology whose loads are unknown. The objectives named here always pack. */
    boolean maySpread() {
        String objective = request.path("objective").asText();
        return strategy().equals("search")
                && !Set.of("nodes", "energy", "balance").contains(objective);
    }

    /** Whether executors may move to improve a placement. Only then does measured CPU use pack a topology. */
    boolean rebalances() {
        return rebalance.isObject();
    }

    boolean declaresCpu(String host) {
        return nodes.path("*").has("cpu") || nodes.path(host).has("cpu");
    }

    private String strategy() {
        return request.path("strategy").asText("search");
    }

    private JsonNode read(String key, Predicate<JsonNode> isValid, String kind) {
        JsonNode value = Json.setting(conf, key);
        check(value.isMissingNode() || isValid.test(value), key, "must be " + kind + ", not " + value);
        return value;
    }

    private Duration seconds(String key, double otherwise) {
        JsonNode value = read(
                key,
                n -> n.isNumber() && n.asDouble() > 0 && n.asDouble() <= 86_400,
                "a positive number of seconds, a day at most");
        return Duration.ofMillis(Math.round(1000 * value.asDouble(otherwise)));
    }

    private static URI address(String text) {
        check(text.matches("https?://[^\\s?#]+"), URL, "must look like http://host:8080, not " + text);
        URI url = URI.create(text.endsWith("/") ? text : text + "/");
        check(url.getHost() != null, URL, "has no valid host: " + text);
        return url;
    }

    /** From a file, because Storm copies Nimbus's configuration into each topology's, where users can read it. */
    private static String token(String path) {
        try {
            String token = Files.readString(Path.of(path)).strip();
            check(token.matches("\\p{Print}+"), TOKEN_FILE, "must hold one line of ASCII");
            return token;
        } catch (IOException error) {
            throw new IllegalArgumentException(TOKEN_FILE + " cannot be read: " + error, error);
        }
    }

    private static void check(boolean holds, String key, String fault) {
        if (!holds) {
            throw new IllegalArgumentException(key + " " + fault);
        }
    }
}
