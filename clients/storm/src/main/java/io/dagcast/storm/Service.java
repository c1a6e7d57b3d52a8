package io.dagcast.storm;

import com.fasterxml.jackson.core.JacksonException;
import com.fasterxml.jackson.databind.JsonNode;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Calls the service, within bounds on time and memory. */
final class Service {
    /** An assignment takes about 150 bytes, so this holds some 200,000 executors. */
    private static final int MAX_ANSWER_BYTES = 32 << 20;

    private static final Pattern IN_TOPOLOGY = Pattern.compile("/topologies/(\\d{1,9})(/.*)?");

    private final Settings settings;
    private final HttpClient http =
            HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();

    Service(Settings settings) {
        this.settings = settings;
    }

    Answer place(Request request) throws ServiceException, InterruptedException {
        return ask("v1/placements", request);
    }

    Answer scale(Request request) throws ServiceException, InterruptedException {
        return ask("v1/placements/scale", request);
    }

    /** Where the service refuses one topology, asks again without its details, so that one user cannot stop all. */
    private Answer ask(String route, Request request) throws ServiceException, InterruptedException {
        long deadline = System.nanoTime() + settings.deadline.toNanos();
        while (true) {
            try {
                return post(route, request.json(), deadline);
            } catch (ServiceException refusal) {
                Matcher place = IN_TOPOLOGY.matcher(refusal.pointer());
                if (!place.matches() || !request.stripRefused(Integer.parseInt(place.group(1)), refusal.getMessage())) {
                    throw refusal;
                }
            }
        }
    }

    private Answer post(String route, JsonNode json, long deadline) throws ServiceException, InterruptedException {
        HttpRequest.Builder request = HttpRequest.newBuilder(settings.url.resolve(route))
                .header("Content-Type", "application/json")
                .POST(HttpRequest.BodyPublishers.ofString(json.toString()));
        settings.token.ifPresent(token -> request.header("Authorization", "Bearer " + token));

        // The client's own timeout ends with the headers, so it would wait for ever on a body that stalls.
        ByteArrayOutputStream body = new ByteArrayOutputStream();
        CompletableFuture<HttpResponse<Void>> exchange = http.sendAsync(
                request.build(),
                HttpResponse.BodyHandlers.ofByteArrayConsumer(part -> part.ifPresent(bytes -> append(body, bytes))));
        try {
            int status = exchange.get(deadline - System.nanoTime(), TimeUnit.NANOSECONDS)
                    .statusCode();
            if (status != 200) {
                throw refusal(status, body.toByteArray());
            }
            Answer answer = Json.MAPPER.readValue(body.toByteArray(), Answer.class);
            ServiceException.require(answer != null, "is null");
            return answer;
        } catch (TimeoutException error) {
            throw new ServiceException("no answer within " + settings.deadline.toMillis() + " ms");
        } catch (ExecutionException error) {
            throw new ServiceException("no answer from " + settings.url.getHost() + ": " + error.getCause());
        } catch (IOException error) {
            String cause = error instanceof JacksonException parsing ? parsing.getOriginalMessage() : error.toString();
            throw new ServiceException("the answer is unreadable: " + cause);
        } finally {
            exchange.cancel(true);
        }
    }

    private static void append(ByteArrayOutputStream body, byte[] bytes) {
        if (body.size() + bytes.length > MAX_ANSWER_BYTES) {
            throw new IllegalStateException("the body exceeds " + (MAX_ANSWER_BYTES >> 20) + " MiB");
        }
        body.writeBytes(bytes);
    }

    private static ServiceException refusal(int status, byte[] body) {
        record Problem(String detail, String pointer) {}
        String message = "the service answered " + status;
        try {
            Problem problem = Json.MAPPER.readValue(body, Problem.class);
            return problem == null || problem.detail == null
                    ? new ServiceException(message)
                    : new ServiceException(
                            message + ": " + problem.detail, problem.pointer == null ? "" : problem.pointer);
        } catch (IOException notOurs) {
            return new ServiceException(message);
        }
    }
}
