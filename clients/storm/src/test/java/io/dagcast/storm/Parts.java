package io.dagcast.storm;

import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.storm.spout.SpoutOutputCollector;
import org.apache.storm.task.TopologyContext;
import org.apache.storm.topology.BasicOutputCollector;
import org.apache.storm.topology.OutputFieldsDeclarer;
import org.apache.storm.topology.base.BaseBasicBolt;
import org.apache.storm.topology.base.BaseRichSpout;
import org.apache.storm.tuple.Fields;
import org.apache.storm.tuple.Tuple;
import org.apache.storm.utils.Utils;

/** Spouts and bolts with a known load. */
final class Parts {
    private static final Map<String, AtomicLong> COMPLETED = new ConcurrentHashMap<>();

    private Parts() {}

    /** The tuples that have passed through the whole topology of this name. */
    static AtomicLong completed(String topology) {
        return COMPLETED.computeIfAbsent(topology, unused -> new AtomicLong());
    }

    /** Emits one tuple in every interval. */
    static final class Spout extends BaseRichSpout {
        private static final long serialVersionUID = 1L;

        private final long intervalMs;
        private transient SpoutOutputCollector collector;
        private transient AtomicLong completed;
        private long count;
        private long dueMs;

        Spout(long intervalMs) {
            this.intervalMs = intervalMs;
        }

        @Override
        public void open(Map<String, Object> conf, TopologyContext context, SpoutOutputCollector collector) {
            this.collector = collector;
            completed = completed((String) conf.get("topology.name"));
        }

        @Override
        public void nextTuple() {
            if (System.currentTimeMillis() >= dueMs) {
                dueMs = System.currentTimeMillis() + intervalMs;
                count++;
                collector.emit(List.of(count), count);
            }
        }

        @Override
        public void ack(Object id) {
            completed.incrementAndGet();
        }

        @Override
        public void declareOutputFields(OutputFieldsDeclarer declarer) {
            declarer.declare(new Fields("key"));
        }
    }

    /** Emits a tuple of so many bytes for each that it gets. */
    static final class Padder extends BaseBasicBolt {
        private static final long serialVersionUID = 1L;

        private final int bytes;

        Padder(int bytes) {
            this.bytes = bytes;
        }

        @Override
        public void execute(Tuple tuple, BasicOutputCollector collector) {
            collector.emit(List.of("x".repeat(bytes)));
        }

        @Override
        public void declareOutputFields(OutputFieldsDeclarer declarer) {
            declarer.declare(new Fields("key"));
        }
    }

    /** Waits for each tuple as if for a database, and emits copies of it. */
    static final class Bolt extends BaseBasicBolt {
        private static final long serialVersionUID = 1L;

        private final long serviceMs;
        private final int copies;

        Bolt() {
            this(0, 1);
        }

        Bolt(long serviceMs, int copies) {
            this.serviceMs = serviceMs;
            this.copies = copies;
        }

        @Override
        public void execute(Tuple tuple, BasicOutputCollector collector) {
            Utils.sleep(serviceMs);
            for (int copy = 0; copy < copies; copy++) {
                collector.emit(tuple.getValues());
            }
        }

        @Override
        public void declareOutputFields(OutputFieldsDeclarer declarer) {
            declarer.declare(new Fields("key"));
        }
    }
}
