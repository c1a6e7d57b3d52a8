package io.dagcast.storm;

import static org.awaitility.Awaitility.await;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** The real service, from the binary in {@code $DAGCAST_BINARY}, with a token and a database of its own. */
final class Server implements AutoCloseable {
    private static final String TOKEN = "a-token-for-the-tests";
    private static final Pattern ADDRESS = Pattern.compile("\"address\":\"([^\"]+)\"");

    private final Path folder;
    private String address = "127.0.0.1:0";
    private Process process;

    Server(Path folder) throws IOException {
        this.folder = folder;
        Files.writeString(folder.resolve("token"), TOKEN + "\n");
        start();
    }

    /** On the same address as before, if it has run before. */
    void start() throws IOException {
        Path binary = Path.of(System.getenv().getOrDefault("DAGCAST_BINARY", "../../target/debug/dagcast"));
        Path log = folder.resolve("log");
        ProcessBuilder builder = new ProcessBuilder(binary.toAbsolutePath().toString(), "serve", "--listen", address)
                .directory(folder.toFile())
                .redirectErrorStream(true)
                .redirectOutput(log.toFile());
        builder.environment().keySet().removeIf(name -> name.startsWith("DAGCAST_"));
        builder.environment().put("DAGCAST_TOKEN", TOKEN);
        process = builder.start();
        address = await("the server listens")
                .atMost(Duration.ofMinutes(1))
                .until(() -> ADDRESS.matcher(Files.readString(log)), Matcher::find)
                .group(1);
    }

    /** Nimbus's settings for this server, and then these. */
    Map<String, Object> settings(Map<String, Object> further) {
        Map<String, Object> settings = new HashMap<>();
        settings.put("dagcast.url", "http://" + address);
        settings.put("dagcast.token.file", folder.resolve("token").toString());
        settings.put("dagcast.deadline.secs", 60);
        settings.putAll(further);
        return settings;
    }

    @Override
    public void close() {
        process.destroyForcibly().onExit().join();
    }
}
