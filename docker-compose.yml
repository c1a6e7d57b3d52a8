# `docker compose up` runs one server on SQLite. `docker compose up replica` runs two on PostgreSQL.

x-server: &server
  build: .
  # Without a token, only this host and this project's containers are served: see DAGCAST_ALLOWED_PEERS.
  command: ["serve", "--allow-anonymous"]
  healthcheck:
    test: ["CMD", "dagcast", "healthcheck"]
    interval: 10s
    timeout: 5s
    start_period: 10s
  restart: unless-stopped
  stop_grace_period: 30s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-access: &access
  DAGCAST_TOKEN: ${DAGCAST_TOKEN:-}
  DAGCAST_READ_TOKEN: ${DAGCAST_READ_TOKEN:-}
  # The names by which other services of this project call them.
  DAGCAST_ALLOWED_HOSTS: ${DAGCAST_ALLOWED_HOSTS:-dagcast,replica}
  # Before Docker 28, the local network can reach a port that is published on loopback. Such callers keep their own
  # addresses, while the host's come from the container's subnet, or from Docker Desktop's gateway.
  DAGCAST_ALLOWED_PEERS: ${DAGCAST_ALLOWED_PEERS:-subnet,192.168.65.1}

services:
  dagcast:
    <<: *server
    ports:
      - "127.0.0.1:${DAGCAST_PORT:-8080}:8080"
    environment: *access
    volumes:
      - data:/data

  replica:
    <<: *server
    profiles: [replicas]
    deploy:
      replicas: 2
    ports:
      - "127.0.0.1:8081-8082:8080"
    networks: [default, database]
    environment:
      <<: *access
      DAGCAST_DATABASE_URL: postgres://dagcast@postgres/dagcast
      PGPASSWORD: ${POSTGRES_PASSWORD:-dagcast}
    depends_on:
      postgres:
        condition: service_healthy

  postgres:
    image: postgres:17
    profiles: [replicas]
    # Only the replicas can reach it.
    networks: [database]
    environment:
      POSTGRES_USER: dagcast
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-dagcast}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, which the server that makes the database on the first start does not offer.
      test: ["CMD", "pg_isready", "--host", "127.0.0.1", "--username", "dagcast"]
      interval: 2s
      retries: 30
    restart: unless-stopped

networks:
  database:
    internal: true

volumes:
  data:
  postgres:
