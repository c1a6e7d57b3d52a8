services:
  dagcast:
    build: .
    # Safe only because the port is published on loopback. Set DAGCAST_TOKEN before you publish it further.
    command: ["serve", "--allow-anonymous"]
    ports:
      - "127.0.0.1:${DAGCAST_PORT:-8080}:8080"
    environment:
      DAGCAST_TOKEN: ${DAGCAST_TOKEN:-}
      # The name by which other services of this project call it.
      DAGCAST_ALLOWED_HOSTS: ${DAGCAST_ALLOWED_HOSTS:-dagcast}
    volumes:
      - data:/data
    healthcheck:
      test: ["CMD", "dagcast", "healthcheck"]
      interval: 10s
      timeout: 5s
      start_period: 10s
    restart: unless-stopped
    stop_grace_period: 30s
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

volumes:
  data:
