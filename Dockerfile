FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/source/target \
    cargo build --release --locked --bin dagcast && install -D -s target/release/dagcast /out/dagcast

FROM debian:bookworm-slim
RUN useradd --uid 10001 --user-group --no-create-home --home-dir /data --shell /usr/sbin/nologin dagcast \
    && install -d -o dagcast -g dagcast /data
# The public authorities, for PostgreSQL's sslmode=verify-full without an sslrootcert.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/dagcast /usr/local/bin/dagcast
# By number, so that Kubernetes can tell that it is not root.
USER 10001:10001
WORKDIR /data
# Beyond loopback, the server starts only with DAGCAST_TOKEN or --allow-anonymous.
ENV DAGCAST_LISTEN=0.0.0.0:8080 \
    DAGCAST_DATABASE_URL=sqlite:///data/dagcast.db
VOLUME /data
EXPOSE 8080
HEALTHCHECK --interval=10s --timeout=5s --start-period=10s CMD ["dagcast", "healthcheck"]
ENTRYPOINT ["dagcast"]
CMD ["serve"]
