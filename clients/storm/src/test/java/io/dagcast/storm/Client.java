package io.dagcast.storm;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.Comparator;
import java.util.HashMap;
import java.util.Map;
import org.apache.storm.StormSubmitter;
import org.apache.storm.generated.ExecutorSummary;
import org.apache.storm.generated.KillOptions;
import org.apache.storm.generated.Nimbus;
import org.apache.storm.generated.TopologyInfo;
import org.apache.storm.thrift.TException;
import org.apache.storm.utils.NimbusClient;
import org.apache.storm.utils.Utils;

/**
 * Nimbus's client for {@code bench/storm_cluster.py}. Reads a command from each line, and answers it on one.
 *
 * <p>A command is to {@code submit} a topology with a {@code conf}, or to {@code describe} or {@code kill} one by name.
 * An empty command counts the supervisors and topologies.
 */
final class Client {
    private static final int FIRST_PORT = 6700;

    private Client() {}

    public static void main(String[] arguments) throws IOException {
        Map<String, Object> conf = Utils.readStormConfig();
        BufferedReader commands = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line; (line = commands.readLine()) != null; ) {
            try (NimbusClient nimbus = NimbusClient.Builder.withConf(conf).build()) {
                System.out.println(run(Json.MAPPER.readTree(line), nimbus.getClient()));
            } catch (TException | RuntimeException error) {
                System.out.println(Json.object().put("error", error.toString()));
            }
        }
    }

    private static ObjectNode run(JsonNode command, Nimbus.Iface nimbus) throws TException {
        if (command.has("describe")) {
            return describe(nimbus.getTopologyInfoByName(command.get("describe").asText()));
        }
        if (command.has("submit")) {
            JsonNode topology = command.get("submit");
            Workload workload =
                    new Workload(topology, command.at("/conf/load.declares").asBoolean(true));
            StormSubmitter.submitTopology(
                    topology.get("name").asText(),
                    Utils.merge(workload.conf(), Workload.plain(command.get("conf"))),
                    workload.builder().createTopology());
        } else if (command.has("kill")) {
            KillOptions now = new KillOptions();
            now.set_wait_secs(0);
            nimbus.killTopologyWithOpts(command.get("kill").asText(), now);
        }
        var cluster = nimbus.getClusterInfo();
        return Json.object()
                .put("supervisors", cluster.get_supervisors_size())
                .put("topologies", cluster.get_topologies_size());
    }

    private static ObjectNode describe(TopologyInfo info) {
        ObjectNode json = Json.object().put("status", info.get_sched_status());
        var executors = json.putArray("executors");
        Map<String, Integer> counts = new HashMap<>();
        info.get_executors()
                .sort(Comparator.comparingInt(it -> it.get_executor_info().get_task_start()));
        for (ExecutorSummary executor : info.get_executors()) {
            ObjectNode entry = executors
                    .addObject()
                    .put("component", executor.get_component_id())
                    .put("executor", counts.merge(executor.get_component_id(), 1, Integer::sum) - 1)
                    .put("node", executor.get_host())
                    .put("slot", executor.get_port() - FIRST_PORT);
            if (executor.is_set_stats()) {
                Counters counters = Counters.sinceStart(executor);
                entry.put("executed", counters.received()).put("busy_ms", counters.busyMs());
            }
        }
        return json;
    }
}
