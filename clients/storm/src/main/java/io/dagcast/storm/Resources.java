package io.dagcast.storm;

import com.fasterxml.jackson.databind.node.ObjectNode;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalDouble;
import java.util.SortedMap;
import java.util.TreeMap;
import org.apache.storm.Config;
import org.apache.storm.daemon.StormCommon;
import org.apache.storm.generated.SharedMemory;
import org.apache.storm.scheduler.ExecutorDetails;
import org.apache.storm.scheduler.SupervisorDetails;
import org.apache.storm.scheduler.TopologyDetails;
import org.apache.storm.scheduler.resource.normalization.NormalizedResourceRequest;

/**
 * What a node offers or executors need. 100 of {@code cpu} are one core.
 *
 * <p>CPU and memory are empty where nobody declared them. Storm fills in its defaults before a scheduler sees them, so
 * a figure counts as declared if it differs from the default, or if the component itself sets it.
 */
record Resources(OptionalDouble cpu, OptionalDouble memoryMb, SortedMap<String, Double> named) {
    static final Resources NONE = new Resources(OptionalDouble.empty(), OptionalDouble.empty(), new TreeMap<>());

    private static final double ROUNDING = 1e-3;
    private static final double NODE_CPU = 400, NODE_MEMORY_MB = 4096, EXECUTOR_CPU = 10, EXECUTOR_MEMORY_MB = 128;

    /** @param trustsDefaults whether Storm's default figures count as declared */
    static Resources offeredBy(SupervisorDetails supervisor, boolean trustsDefaults) {
        double cpu = supervisor.getTotalCpu();
        double memoryMb = supervisor.getTotalMemory();
        return new Resources(
                declaredIf(trustsDefaults || cpu != NODE_CPU, cpu),
                declaredIf(trustsDefaults || memoryMb != NODE_MEMORY_MB, memoryMb),
                positive(supervisor.getTotalGenericResources()));
    }

    /** Each executor is charged its shared regions in full: how many will share one is not known until it is placed. */
    static Resources neededBy(TopologyDetails topology, ExecutorDetails executor, boolean trustsDefaults) {
        NormalizedResourceRequest request = topology.getTotalResources(executor);
        double cpu = request.getTotalCpu();
        double memoryMb = request.getTotalMemoryMb();
        for (SharedMemory region : topology.getSharedMemoryRequests(List.of(executor))) {
            memoryMb += region.get_on_heap() + region.get_off_heap_worker() + region.get_off_heap_node();
        }
        Map<String, Double> named = request.toNormalizedMap();
        NormalizedResourceRequest.removeNonGenericResources(named);

        Object component =
                StormCommon.allComponents(topology.getTopology()).get(topology.getComponentFromExecutor(executor));
        Map<String, Object> own = component == null ? Map.of() : StormCommon.componentConf(component);
        boolean setsCpu = own.containsKey(Config.TOPOLOGY_COMPONENT_CPU_PCORE_PERCENT);
        boolean setsMemory = own.containsKey(Config.TOPOLOGY_COMPONENT_RESOURCES_ONHEAP_MEMORY_MB);
        return new Resources(
                declaredIf(trustsDefaults || setsCpu || cpu != EXECUTOR_CPU, cpu),
                declaredIf(trustsDefaults || setsMemory || memoryMb != EXECUTOR_MEMORY_MB, memoryMb),
                positive(named));
    }

    Resources plus(Resources other) {
        SortedMap<String, Double> sum = new TreeMap<>(named);
        other.named.forEach((name, amount) -> sum.merge(name, amount, Double::sum));
        return new Resources(sum(cpu, other.cpu), sum(memoryMb, other.memoryMb), sum);
    }

    /** The name of a resource of which this use exceeds both a node's capacity and its earlier use. */
    Optional<String> exceeding(Resources capacity, Resources before) {
        if (exceeds(memoryMb, capacity.memoryMb, before.memoryMb)) {
            return Optional.of("memory");
        }
        if (exceeds(cpu, capacity.cpu, before.cpu)) {
            return Optional.of("CPU");
        }
        return named.keySet().stream()
                .filter(name -> amount(name) > Math.max(capacity.amount(name), before.amount(name)) + ROUNDING)
                .findFirst();
    }

    void writeTo(ObjectNode json) {
        cpu.ifPresent(amount -> json.put("cpu", amount));
        memoryMb.ifPresent(amount -> json.put("memory_mb", amount));
        if (!named.isEmpty()) {
            json.set("resources", Json.MAPPER.valueToTree(named));
        }
    }

    private static boolean exceeds(OptionalDouble use, OptionalDouble capacity, OptionalDouble before) {
        return capacity.isPresent() && use.orElse(0) > Math.max(capacity.getAsDouble(), before.orElse(0)) + ROUNDING;
    }

    private static OptionalDouble sum(OptionalDouble one, OptionalDouble other) {
        return declaredIf(one.isPresent() || other.isPresent(), one.orElse(0) + other.orElse(0));
    }

    private static OptionalDouble declaredIf(boolean isDeclared, double amount) {
        return isDeclared ? OptionalDouble.of(amount) : OptionalDouble.empty();
    }

    private double amount(String name) {
        return named.getOrDefault(name, 0.0);
    }

    private static SortedMap<String, Double> positive(Map<String, Double> amounts) {
        SortedMap<String, Double> kept = new TreeMap<>(amounts);
        kept.values().removeIf(amount -> amount <= 0);
        return kept;
    }
}
