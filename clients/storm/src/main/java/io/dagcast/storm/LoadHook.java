package io.dagcast.storm;

import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ThreadLocalRandom;
import org.apache.storm.hooks.BaseTaskHook;
import org.apache.storm.hooks.info.BoltExecuteInfo;
import org.apache.storm.hooks.info.EmitInfo;
import org.apache.storm.task.TopologyContext;
import org.apache.storm.utils.Utils;

/**
 * Measures a task's CPU use and the size of its tuples, which Storm's counters lack. Name it in {@code
 * topology.auto.task.hooks}.
 */
public final class LoadHook extends BaseTaskHook {
    /** A task's first tuples are all measured, and then one in this many. */
    private static final int SAMPLING = 256;

    /** By stream: the tuples that were measured, and their bytes. */
    private final Map<String, Usage.Sizes> sizes = new ConcurrentHashMap<>();

    private WorkerReporter reporter;
    private boolean isSpout;
    private int unsampled = SAMPLING;
    private volatile Thread thread;

    /** Storm makes the hook by name. */
    public LoadHook() {}

    @Override
    public void prepare(Map<String, Object> conf, TopologyContext context) {
        isSpout = context.getRawTopology().get_spouts().containsKey(context.getThisComponentId());
        reporter = WorkerReporter.join(conf, context, this);
    }

    @Override
    public void cleanup() {
        reporter.leave(this);
    }

    @Override
    public void emit(EmitInfo info) {
        // A bolt may emit from threads of its own.
        if (isSpout && thread == null) {
            thread = Thread.currentThread();
        }
        boolean isSampled = unsampled > 0 || ThreadLocalRandom.current().nextInt(SAMPLING) == 0;
        if (isSampled && !info.outTasks.isEmpty() && !Utils.isSystemId(info.stream)) {
            unsampled = Math.max(0, unsampled - 1);
            reporter.sizeOf(info.values)
                    .ifPresent(bytes -> sizes.merge(info.stream, new Usage.Sizes(1, bytes), Usage.Sizes::plus));
        }
    }

    @Override
    public void boltExecute(BoltExecuteInfo info) {
        if (thread == null) {
            thread = Thread.currentThread();
        }
    }

    /** The executor's thread, which its other tasks share. Null until the task has handled a tuple. */
    Thread thread() {
        return thread;
    }

    Map<String, Usage.Sizes> sizes() {
        return sizes;
    }
}
