package io.dagcast.storm;

import java.lang.management.ManagementFactory;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.OptionalInt;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import org.apache.storm.Config;
import org.apache.storm.cluster.ClusterStateContext;
import org.apache.storm.cluster.ClusterUtils;
import org.apache.storm.cluster.DaemonType;
import org.apache.storm.cluster.IStateStorage;
import org.apache.storm.serialization.KryoValuesSerializer;
import org.apache.storm.shade.com.google.common.util.concurrent.ThreadFactoryBuilder;
import org.apache.storm.task.TopologyContext;
import org.apache.storm.utils.ObjectReader;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Stores what a worker's {@link LoadHook}s measure beside its heartbeat, where Nimbus reads it. */
final class WorkerReporter {
    private static final Logger LOG = LoggerFactory.getLogger(WorkerReporter.class);

    /** By path. A LocalCluster runs several workers in one JVM. */
    private static final Map<String, WorkerReporter> REPORTERS = new ConcurrentHashMap<>();

    private final Map<String, Object> conf;
    private final String path;
    private final Map<Integer, LoadHook> hooks = new ConcurrentHashMap<>();
    private final ScheduledExecutorService timer = Executors.newSingleThreadScheduledExecutor(new ThreadFactoryBuilder()
            .setNameFormat("dagcast-usage")
            .setDaemon(true)
            .build());

    private KryoValuesSerializer kryo;
    private IStateStorage storage;
    private Map<Thread, Long> threadNanos = Map.of();
    private long processNanos = processNanos();
    private long reportedAt = System.nanoTime();

    private WorkerReporter(Map<String, Object> conf, String path) {
        this.conf = conf;
        this.path = path;
        int seconds = ObjectReader.getInt(conf.get(Config.EXECUTOR_METRICS_FREQUENCY_SECS));
        timer.scheduleWithFixedDelay(this::report, seconds, seconds, TimeUnit.SECONDS);
    }

    static WorkerReporter join(Map<String, Object> conf, TopologyContext context, LoadHook hook) {
        String path = Usage.path(
                context.getStormId(), context.getThisWorkerTasks().stream().mapToInt(Integer::intValue));
        WorkerReporter reporter = REPORTERS.computeIfAbsent(path, unused -> new WorkerReporter(conf, path));
        reporter.hooks.put(context.getThisTaskId(), hook);
        return reporter;
    }

    void leave(LoadHook hook) {
        hooks.values().remove(hook);
        if (hooks.isEmpty() && REPORTERS.remove(path, this)) {
            timer.execute(() -> {
                if (storage != null) {
                    storage.close();
                }
            });
            timer.shutdown();
        }
    }

    /** Empty for values that Storm cannot serialise, which it allows as long as they stay in their worker. */
    synchronized OptionalInt sizeOf(List<Object> values) {
        try {
            kryo = kryo == null ? new KryoValuesSerializer(conf) : kryo;
            return OptionalInt.of(kryo.serialize(values).length);
        } catch (RuntimeException unserialisable) {
            return OptionalInt.empty();
        }
    }

    private void report() {
        try {
            ClusterStateContext context = new ClusterStateContext(DaemonType.WORKER, conf);
            storage = storage == null ? ClusterUtils.mkStateStorage(conf, conf, context) : storage;
            storage.set_worker_hb(path, Usage.write(measure()), context.getDefaultZkAcls());
        } catch (Exception error) {
            LOG.warn("The worker's usage was not stored", error);
        }
    }

    /** The whole process's CPU time is divided as the executors' own is, since it also sends and collects for them. */
    private Map<Integer, Usage> measure() {
        Map<Thread, Long> earlier = threadNanos;
        Map<Thread, Integer> firstTasks = new HashMap<>();
        hooks.forEach((task, hook) -> firstTasks.merge(hook.thread(), task, Math::min));
        firstTasks.remove(null);
        threadNanos = new HashMap<>();
        Map<Integer, Long> spent = new HashMap<>();
        firstTasks.forEach((thread, task) -> {
            threadNanos.put(thread, cpuNanos(thread));
            spent.put(task, Math.max(0, threadNanos.get(thread) - earlier.getOrDefault(thread, 0L)));
        });
        long all =
                Math.max(1, spent.values().stream().mapToLong(Long::longValue).sum());
        long now = System.nanoTime(), used = processNanos();
        double cpu = 100.0 * (used - processNanos) / (now - reportedAt);
        processNanos = used;
        reportedAt = now;

        Map<Integer, Usage> usages = new HashMap<>();
        hooks.forEach(
                (task, hook) -> usages.put(task, new Usage(cpu * spent.getOrDefault(task, 0L) / all, hook.sizes())));
        return usages;
    }

    private static long cpuNanos(Thread thread) {
        return Math.max(0, ManagementFactory.getThreadMXBean().getThreadCpuTime(thread.getId()));
    }

    private static long processNanos() {
        return ProcessHandle.current()
                .info()
                .totalCpuDuration()
                .orElse(Duration.ZERO)
                .toNanos();
    }
}
