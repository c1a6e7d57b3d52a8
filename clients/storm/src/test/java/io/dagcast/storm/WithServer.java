package io.dagcast.storm;

import java.io.IOException;
import java.nio.file.Path;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.io.TempDir;

/** Gives a class of tests a real service of its own. */
abstract class WithServer {
    static Server server;

    @BeforeAll
    static void startServer(@TempDir Path folder) throws IOException {
        server = new Server(folder);
    }

    @AfterAll
    static void stopServer() {
        server.close();
    }
}
