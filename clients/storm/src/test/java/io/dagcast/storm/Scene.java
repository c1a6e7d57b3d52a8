package io.dagcast.storm;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.storm.Config;
import org.apache.storm.daemon.StormCommon;
import org.apache.storm.daemon.nimbus.Nimbus;
import org.apache.storm.generated.InvalidTopologyException;
import org.apache.storm.generated.StormTopology;
import org.apache.storm.metric.StormMetricsRegistry;
import org.apache.storm.scheduler.Cluster;
import org.apache.storm.scheduler.ExecutorDetails;
import org.apache.storm.scheduler.IScheduler;
import org.apache.storm.scheduler.SchedulerAssignment;
import org.apache.storm.scheduler.SchedulerAssignmentImpl;
import org.apache.storm.scheduler.SupervisorDetails;
import org.apache.storm.scheduler.Topologies;
import org.apache.storm.scheduler.TopologyDetails;
import org.apache.storm.scheduler.WorkerSlot;
import org.apache.storm.scheduler.resource.normalization.ResourceMetrics;
import org.apache.storm.topology.TopologyBuilder;
import org.apache.storm.tuple.Fields;
import org.apache.storm.utils.Utils;

/** Storm's scheduling state without its daemons: hosts, racks and blacklists, which a LocalCluster cannot vary. */
final class Scene implements AutoCloseable {
    private static final Map<String, Object> DEFAULTS = Utils.readDefaultConfig();

    final Map<String, SupervisorDetails> supervisors = new HashMap<>();
    final StormMetricsRegistry metrics = new StormMetricsRegistry();
    Set<String> blacklist = Set.of();

    private final IScheduler scheduler;
    private final Map<String, Object> conf;
    private final Map<String, List<String>> racks = new HashMap<>();
    private final Map<String, TopologyDetails> topologies = new HashMap<>();
    private Map<String, SchedulerAssignment> assignments = new HashMap<>();
    private Map<String, String> statuses = Map.of();

    Scene(IScheduler scheduler, Map<String, Object> settings) {
        this.scheduler = scheduler;
        conf = Utils.merge(DEFAULTS, settings);
        scheduler.prepare(conf, metrics);
    }

    Scene node(String id, int slots, double cpu, double memoryMb) {
        return node(id, "rack", slots, cpu, memoryMb);
    }

    Scene node(String id, String rack, int slots, double cpu, double memoryMb) {
        return node(id, rack, slots, Map.of("cpu.pcore.percent", cpu, "memory.mb", memoryMb));
    }

    Scene node(String id, String rack, int slots, Map<String, Double> resources) {
        List<Integer> ports = IntStream.range(6700, 6700 + slots).boxed().toList();
        supervisors.put(id, new SupervisorDetails(id, id, null, ports, resources));
        racks.computeIfAbsent(rack, unused -> new ArrayList<>()).add(id);
        return this;
    }

    /** Without ackers, unless the settings ask for some. Each executor has one task. */
    Scene submit(String name, TopologyBuilder builder, int workers, Map<String, Object> settings)
            throws InvalidTopologyException {
        Map<String, Object> own = new HashMap<>(conf);
        own.putAll(Map.of(
                Config.TOPOLOGY_NAME,
                name,
                Config.TOPOLOGY_WORKERS,
                workers,
                Config.TOPOLOGY_ACKER_EXECUTORS,
                0,
                Config.TOPOLOGY_RAS_ACKER_EXECUTORS_PER_WORKER,
                0,
                Config.TOPOLOGY_SUBMITTER_USER,
                "nobody"));
        own.putAll(settings);
        StormTopology topology = builder.createTopology();
        for (Object component : StormCommon.allComponents(topology).values()) {
            var common = StormCommon.getComponentCommon(component);
            Map<String, Object> componentConf = StormCommon.componentConf(component);
            componentConf.put(Config.TOPOLOGY_TASKS, common.get_parallelism_hint());
            common.set_json_conf(Json.MAPPER.valueToTree(componentConf).toString());
        }
        Map<ExecutorDetails, String> executors = new HashMap<>();
        StormCommon.stormTaskInfo(topology, own)
                .forEach((task, component) -> executors.put(new ExecutorDetails(task, task), component));
        String owner = (String) own.get(Config.TOPOLOGY_SUBMITTER_USER);
        int launchTime = 3600 * topologies.size();
        topologies.put(name, new TopologyDetails(name, own, topology, workers, executors, launchTime, owner));
        return this;
    }

    /** The node goes, and its workers with it. */
    Scene lose(String node) {
        supervisors.remove(node);
        racks.values().forEach(hosts -> hosts.remove(node));
        assignments.replaceAll((id, assignment) -> {
            Map<ExecutorDetails, WorkerSlot> left = new HashMap<>(assignment.getExecutorToSlot());
            left.values().removeIf(slot -> slot.getNodeId().equals(node));
            return new SchedulerAssignmentImpl(id, left, null, null);
        });
        return this;
    }

    /** Takes over another scene's assignments, so that two schedulers face the same state. */
    void copyAssignments(Scene other) {
        assignments = new HashMap<>(other.assignments);
    }

    /** The state that Nimbus would hand its scheduler now. */
    Cluster cluster() {
        Topologies all = new Topologies(topologies);
        Cluster cluster = new Cluster(
                new Nimbus.StandaloneINimbus(), new ResourceMetrics(metrics), supervisors, assignments, all, conf);
        cluster.setNetworkTopography(racks);
        cluster.setBlacklistedHosts(blacklist);
        cluster.setStatusMap(statuses);
        return cluster;
    }

    Cluster schedule() {
        return schedule(cluster());
    }

    Cluster schedule(Cluster cluster) {
        scheduler.schedule(cluster.getTopologies(), cluster);
        assignments = cluster.getAssignments();
        statuses = cluster.getStatusMap();
        return cluster;
    }

    Map<ExecutorDetails, WorkerSlot> slots(String topology) {
        return assignments.containsKey(topology)
                ? Map.copyOf(assignments.get(topology).getExecutorToSlot())
                : Map.of();
    }

    Set<String> nodes(String topology) {
        return slots(topology).values().stream().map(WorkerSlot::getNodeId).collect(Collectors.toSet());
    }

    /** How many executors of each component each worker has. */
    Map<WorkerSlot, Map<String, Integer>> workers(String topology) {
        Map<WorkerSlot, Map<String, Integer>> workers = new HashMap<>();
        slots(topology).forEach((executor, slot) -> workers.computeIfAbsent(slot, unused -> new TreeMap<>())
                .merge(topologies.get(topology).getComponentFromExecutor(executor), 1, Integer::sum));
        return workers;
    }

    boolean runs(String topology) {
        return slots(topology).keySet().equals(topologies.get(topology).getExecutors());
    }

    List<String> running() {
        return topologies.keySet().stream().filter(this::runs).sorted().toList();
    }

    String status(String topology) {
        return statuses.get(topology);
    }

    long failures() {
        return metrics.getMeter("nimbus:num-dagcast-failures").getCount();
    }

    /** A spout and bolts in a row, named a, b, c and so on. */
    static TopologyBuilder chain(double cpu, int... parallelism) {
        TopologyBuilder builder = new TopologyBuilder();
        builder.setSpout("a", new Parts.Spout(10), parallelism[0]).setCPULoad(cpu);
        for (int index = 1; index < parallelism.length; index++) {
            builder.setBolt(letter(index), new Parts.Bolt(), parallelism[index])
                    .fieldsGrouping(letter(index - 1), new Fields("key"))
                    .setCPULoad(cpu);
        }
        return builder;
    }

    /** Up to twelve of these names lie in a HashMap in alphabetical order, which fixes Storm's choices by hash. */
    static String letter(int index) {
        return Character.toString('a' + index);
    }

    @Override
    public void close() {
        scheduler.cleanup();
    }
}
