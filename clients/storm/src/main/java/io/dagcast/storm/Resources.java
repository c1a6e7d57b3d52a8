package io.dagcast.storm;

import com.fasterxml.jackson.databind.node.ObjectNode;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.SortedMap;
import java.util.TreeMap;
import org.apache.storm.generated.SharedMemory;
import org.apache.storm.scheduler.ExecutorDetails;
import org.apache.storm.scheduler.SupervisorDetails;
import org.apache.storm.scheduler.TopologyDetails;
import org.apache.storm.scheduler.resource.normalization.NormalizedResourceRequest;

/** What a node offers or executors need. 100 of {@code cpu} are one core. */
record Resources(double cpu, double memoryMb, SortedMap<String, Double> named) {
    static final Resources NONE = new Resources(0, 0, new TreeMap<>());

    private static final double ROUNDING = 1e-3;

    static Resources offeredBy(SupervisorDetails supervisor) {
        return new Resources(
                supervisor.getTotalCpu(), supervisor.getTotalMemory(), positive(supervisor.getTotalGenericResources()));
    }

    /** Each executor is charged its shared regions in full: how many will share one is not known until it is placed. */
    static Resources neededBy(TopologyDetails topology, ExecutorDetails executor) {
        NormalizedResourceRequest request = topology.getTotalResources(executor);
        double memoryMb = request.getTotalMemoryMb();
        for (SharedMemory region : topology.getSharedMemoryRequests(List.of(executor))) {
            memoryMb += region.get_on_heap() + region.get_off_heap_worker() + region.get_off_heap_node();
        }
        Map<String, Double> named = request.toNormalizedMap();
        NormalizedResourceRequest.removeNonGenericResources(named);
        return new Resources(request.getTotalCpu(), memoryMb, positive(named));
    }

    Resources plus(Resources other) {
        SortedMap<String, Double> sum = new TreeMap<>(named);
        other.named.forEach((name, amount) -> sum.merge(name, amount, Double::sum));
        return new Resources(cpu + other.cpu, memoryMb + other.memoryMb, sum);
    }

    /** The name of a resource of which this is more than either bound. */
    Optional<String> exceeding(Resources one, Resources other) {
        if (memoryMb > Math.max(one.memoryMb, other.memoryMb) + ROUNDING) {
            return Optional.of("memory");
        }
        if (cpu > Math.max(one.cpu, other.cpu) + ROUNDING) {
            return Optional.of("CPU");
        }
        return named.keySet().stream()
                .filter(name -> amount(name) > Math.max(one.amount(name), other.amount(name)) + ROUNDING)
                .findFirst();
    }

    void writeTo(ObjectNode json) {
        json.put("cpu", cpu).put("memory_mb", memoryMb);
        if (!named.isEmpty()) {
            json.set("resources", Json.MAPPER.valueToTree(named));
        }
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
