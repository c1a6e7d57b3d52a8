package io.dagcast.storm;

import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.util.HashMap;
import java.util.Map;
import java.util.stream.IntStream;
import org.apache.storm.Constants;
import org.apache.storm.cluster.ClusterUtils;

/**
 * What {@link LoadHook} has measured of a task, or of an executor. It is stored without Jackson, which workers lack.
 *
 * @param cpu 100 is one core
 * @param sizes by stream
 */
record Usage(double cpu, Map<String, Sizes> sizes) {
    /** No machine has ten thousand cores. */
    private static final double MAX_CPU = 1e6;

    /** A sample of a stream's tuples. */
    record Sizes(long tuples, long bytes) {
        Sizes plus(Sizes other) {
            return new Sizes(tuples + other.tuples, bytes + other.bytes);
        }
    }

    Usage plus(Usage other) {
        Map<String, Sizes> both = new HashMap<>(sizes);
        other.sizes.forEach((stream, sample) -> both.merge(stream, sample, Sizes::plus));
        return new Usage(cpu + other.cpu, both);
    }

    /**
     * Where a worker stores its tasks' usage. It goes by its first task, since Storm does not tell a hook its node.
     * Nimbus deletes this with the topology's heartbeats, and reads none of a node that it does not know.
     */
    static String path(String topology, IntStream tasks) {
        long first =
                tasks.filter(task -> task != Constants.SYSTEM_TASK_ID).min().orElse(0);
        return ClusterUtils.workerbeatPath(topology, "dagcast", first);
    }

    static byte[] write(Map<Integer, Usage> byTask) throws IOException {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        DataOutputStream out = new DataOutputStream(bytes);
        for (var task : byTask.entrySet()) {
            Map<String, Sizes> sizes = Map.copyOf(task.getValue().sizes);
            out.writeInt(task.getKey());
            out.writeDouble(task.getValue().cpu);
            out.writeInt(sizes.size());
            for (var stream : sizes.entrySet()) {
                out.writeUTF(stream.getKey());
                out.writeLong(stream.getValue().tuples);
                out.writeLong(stream.getValue().bytes);
            }
        }
        return bytes.toByteArray();
    }

    /** A topology's own code can write these bytes, so figures that the service would refuse are an error. */
    static Map<Integer, Usage> read(byte[] bytes) throws IOException {
        Map<Integer, Usage> byTask = new HashMap<>();
        DataInputStream in = new DataInputStream(new ByteArrayInputStream(bytes));
        while (in.available() > 0) {
            int task = in.readInt();
            Usage usage = new Usage(in.readDouble(), new HashMap<>());
            for (int streams = in.readInt(); streams > 0; streams--) {
                usage.sizes.put(in.readUTF(), new Sizes(in.readLong(), in.readLong()));
            }
            if (!usage.isPlausible()) {
                throw new IOException("the usage of task " + task + " is out of range");
            }
            byTask.put(task, usage);
        }
        return byTask;
    }

    private boolean isPlausible() {
        return 0 <= cpu
                && cpu <= MAX_CPU
                && sizes.values().stream()
                        .allMatch(it -> 0 < it.tuples
                                && it.tuples <= it.bytes
                                && it.bytes < 1L << 48
                                && it.bytes / it.tuples < 1L << 31);
    }
}
