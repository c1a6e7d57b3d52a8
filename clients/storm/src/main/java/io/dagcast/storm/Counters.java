package io.dagcast.storm;

import java.util.HashMap;
import java.util.Map;
import org.apache.storm.generated.BoltStats;
import org.apache.storm.generated.ExecutorStats;
import org.apache.storm.generated.ExecutorSummary;
import org.apache.storm.utils.Utils;

/**
 * What one executor did in a span of its life. Storm's own streams, such as acks and ticks, are not counted.
 *
 * @param executed tuples by the component that sent them
 */
record Counters(double seconds, double emitted, Map<String, Double> executed, double busyMs) {
    /** The other windows are approximate, and their ten minutes would blur a change. */
    private static final String SINCE_START = ":all-time";

    static Counters sinceStart(ExecutorSummary executor) {
        ExecutorStats stats = executor.get_stats();
        double emitted = stats.get_emitted().getOrDefault(SINCE_START, Map.of()).entrySet().stream()
                .filter(stream -> !Utils.isSystemId(stream.getKey()))
                .mapToDouble(Map.Entry::getValue)
                .sum();
        Map<String, Double> executed = new HashMap<>();
        double busyMs = 0;
        if (stats.get_specific().is_set_bolt()) {
            BoltStats bolt = stats.get_specific().get_bolt();
            var meanMs = bolt.get_execute_ms_avg().getOrDefault(SINCE_START, Map.of());
            for (var input :
                    bolt.get_executed().getOrDefault(SINCE_START, Map.of()).entrySet()) {
                if (!Utils.isSystemId(input.getKey().get_streamId())) {
                    executed.merge(input.getKey().get_componentId(), (double) input.getValue(), Double::sum);
                    busyMs += input.getValue() * Utils.zeroIfNaNOrInf(meanMs.getOrDefault(input.getKey(), 0.0));
                }
            }
        }
        return new Counters(executor.get_uptime_secs(), emitted, executed, busyMs);
    }

    /** False if the executor has restarted since, or has not reported again. */
    boolean follows(Counters earlier) {
        return seconds > earlier.seconds
                && emitted >= earlier.emitted
                && earlier.executed.entrySet().stream()
                        .allMatch(input -> executed.getOrDefault(input.getKey(), 0.0) >= input.getValue());
    }

    Counters since(Counters earlier) {
        Map<String, Double> more = new HashMap<>(executed);
        earlier.executed.forEach((sender, tuples) -> more.merge(sender, -tuples, Double::sum));
        return new Counters(
                seconds - earlier.seconds, emitted - earlier.emitted, more, Math.max(0, busyMs - earlier.busyMs));
    }

    double received() {
        return executed.values().stream().mapToDouble(Double::doubleValue).sum();
    }
}
