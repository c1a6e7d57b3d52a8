package io.dagcast.storm;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteOrder;
import java.nio.LongBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.IntStream;
import org.apache.storm.Config;
import org.apache.storm.spout.SpoutOutputCollector;
import org.apache.storm.task.TopologyContext;
import org.apache.storm.topology.BasicOutputCollector;
import org.apache.storm.topology.OutputFieldsDeclarer;
import org.apache.storm.topology.base.BaseBasicBolt;
import org.apache.storm.topology.base.BaseRichSpout;
import org.apache.storm.tuple.Fields;
import org.apache.storm.tuple.Tuple;

/** The spouts and bolts of the benchmarks. */
final class Load {
    static final Fields KEY = new Fields("key");

    private Load() {}

    /**
     * Emits sentences. No spout gets further ahead of the slowest than it may have pending, as if all read partitions
     * that fill equally. So what they complete is the highest rate that the topology sustains.
     *
     * <p>They share a file of longs: the nanoseconds between a spout's tuples, and then each spout's completed tuples,
     * their latency in microseconds, and its failed tuples.
     */
    static final class Spout extends BaseRichSpout {
        private static final long serialVersionUID = 1L;
        private static final int VOCABULARY = 1000, SENTENCES = 4096;
        private static final double ZIPF_EXPONENT = 1.2;

        private final int bytes;
        private final int words;
        private transient SpoutOutputCollector collector;
        private transient LongBuffer shared;
        private transient String[] sentences;
        private int spouts;
        private int own;
        private long maxPending;
        private long emitted;
        private long dueNanos;

        Spout(int bytes, int words) {
            this.bytes = bytes;
            this.words = words;
        }

        @Override
        public void open(Map<String, Object> conf, TopologyContext context, SpoutOutputCollector collector) {
            this.collector = collector;
            Path path = Path.of((String) conf.get("load.file"));
            try (FileChannel file = FileChannel.open(path, StandardOpenOption.READ, StandardOpenOption.WRITE)) {
                shared = file.map(FileChannel.MapMode.READ_WRITE, 0, file.size())
                        .order(ByteOrder.nativeOrder())
                        .asLongBuffer();
            } catch (IOException error) {
                throw new UncheckedIOException(error);
            }
            List<Integer> tasks = context.getRawTopology().get_spouts().keySet().stream()
                    .flatMap(id -> context.getComponentTasks(id).stream())
                    .sorted()
                    .toList();
            spouts = tasks.size();
            own = 1 + 3 * tasks.indexOf(context.getThisTaskId());
            maxPending = ((Number) conf.get(Config.TOPOLOGY_MAX_SPOUT_PENDING)).longValue();
            emitted = shared.get(own);
            sentences = sentences(new Random(own));
        }

        private String[] sentences(Random random) {
            double[] cumulative = IntStream.rangeClosed(1, VOCABULARY)
                    .mapToDouble(rank -> Math.pow(rank, -ZIPF_EXPONENT))
                    .toArray();
            Arrays.parallelPrefix(cumulative, Double::sum);
            String[] sentences = new String[words == 1 ? 1 : SENTENCES];
            Arrays.setAll(sentences, unused -> {
                StringBuilder sentence = new StringBuilder();
                for (int word = 1; word <= words; word++) {
                    sentence.append(-Arrays.binarySearch(cumulative, random.nextDouble(cumulative[VOCABULARY - 1])));
                    sentence.append("x".repeat(word * bytes / words - sentence.length() - 1))
                            .append(' ');
                }
                return sentence.toString();
            });
            return sentences;
        }

        @Override
        public void nextTuple() {
            long slowest = Long.MAX_VALUE;
            for (int spout = 0; spout < spouts; spout++) {
                slowest = Math.min(slowest, shared.get(1 + 3 * spout));
            }
            long now = System.nanoTime();
            if (emitted < slowest + maxPending && now >= dueNanos) {
                dueNanos = Math.max(dueNanos, now - shared.get(0)) + shared.get(0);
                collector.emit(List.of(sentences[(int) (emitted++ % sentences.length)]), now);
            }
        }

        @Override
        public void ack(Object emittedAt) {
            add(0, 1);
            add(1, (System.nanoTime() - (Long) emittedAt) / 1000);
        }

        @Override
        public void fail(Object emittedAt) {
            emitted--;
            add(2, 1);
        }

        private void add(int counter, long amount) {
            shared.put(own + counter, shared.get(own + counter) + amount);
        }

        @Override
        public void declareOutputFields(OutputFieldsDeclarer declarer) {
            declarer.declare(KEY);
        }
    }

    /** Waits as if for a database. Then {@code split} emits a sentence's words, {@code count} counts, others relay. */
    static final class Bolt extends BaseBasicBolt {
        private static final long serialVersionUID = 1L;

        private final String id;
        private final long serviceNanos;
        private final HashMap<String, Long> counts = new HashMap<>();

        Bolt(String id, double serviceMs) {
            this.id = id;
            serviceNanos = Math.round(serviceMs * 1e6);
        }

        @Override
        public void execute(Tuple tuple, BasicOutputCollector collector) {
            LockSupport.parkNanos(serviceNanos);
            switch (id) {
                case "split" -> {
                    for (String word : tuple.getString(0).split(" ")) {
                        collector.emit(List.of(word));
                    }
                }
                case "count" -> counts.merge(tuple.getString(0), 1L, Long::sum);
                default -> collector.emit(tuple.getValues());
            }
        }

        @Override
        public void declareOutputFields(OutputFieldsDeclarer declarer) {
            declarer.declare(KEY);
        }
    }
}
