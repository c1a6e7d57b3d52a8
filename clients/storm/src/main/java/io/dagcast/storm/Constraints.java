package io.dagcast.storm;

import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import org.apache.storm.Config;
import org.apache.storm.scheduler.resource.strategies.scheduling.ConstraintSolverConfig;

/** The resource-aware scheduler's constraints, as the service's rules. */
final class Constraints {
    private Constraints() {}

    static ArrayNode of(Topology topology) {
        ArrayNode rules = Json.MAPPER.createArrayNode();
        Map<String, Object> conf = new HashMap<>(topology.details().getConf());
        // Storm logs a warning for a topology without the setting.
        conf.putIfAbsent(Config.TOPOLOGY_RAS_CONSTRAINTS, List.of());
        Set<String> all = topology.components().keySet();
        ConstraintSolverConfig constraints = new ConstraintSolverConfig(topology.id(), conf, all);
        new TreeMap<>(constraints.getIncompatibleComponentSets()).forEach((id, others) -> {
            // A component that is incompatible with itself gives a rule of one name, which means just that.
            new TreeSet<>(others).tailSet(id).forEach(other -> add(rules, "apart", "worker", List.of(id, other)));
        });
        new TreeMap<>(constraints.getMaxNodeCoLocationCnts())
                .forEach((id, max) -> add(rules, "spread", "node", List.of(id)).put("max", max));

        boolean isOneExecutor =
                Json.setting(conf, Config.TOPOLOGY_RAS_ONE_EXECUTOR_PER_WORKER).asBoolean();
        boolean isOneComponent =
                Json.setting(conf, Config.TOPOLOGY_RAS_ONE_COMPONENT_PER_WORKER).asBoolean();
        if (isOneExecutor) {
            add(rules, "spread", "worker", all);
        }
        if ((isOneExecutor || isOneComponent) && all.size() > 1) {
            add(rules, "apart", "worker", all);
        }
        return rules;
    }

    private static ObjectNode add(ArrayNode rules, String kind, String level, Collection<String> components) {
        ObjectNode rule = rules.addObject().put("kind", kind).put("level", level);
        components.forEach(rule.putArray("components")::add);
        return rule;
    }
}
