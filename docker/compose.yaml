# CARLA with an NVIDIA GPU, and simbridge beside it. Without a GPU, add: -f docker/compose.no-gpu.yaml
# CARLA_VERSION selects the server and the client: 0.9.15, 0.9.16 (the default) or 1.0.
name: simbridge

services:
  carla:
    image: carlasim/carla:${CARLA_VERSION:-0.9.16}
    # The launcher is CarlaUE4.sh in 0.9, and CarlaUnreal.sh in 1.0.
    command: [bash, -c, "exec bash CarlaU*.sh -RenderOffScreen -nosound"]
    user: carla # Unreal does not run as root, and not every image sets a user.
    init: true
    environment:
      NVIDIA_DRIVER_CAPABILITIES: all
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: 1
              capabilities: [gpu]
    # CARLA has no authentication.
    ports:
      - 127.0.0.1:2000-2002:2000-2002
    # Looks for a listener on port 2000 (07D0) without connecting: repeated probes have crashed servers.
    healthcheck:
      test: [CMD-SHELL, "grep -qsE ':07D0 [0-9A-F:]+ 0A ' /proc/net/tcp /proc/net/tcp6"]
      interval: 5s
      timeout: 3s
      retries: 3
      start_period: 3m

  simbridge:
    image: simbridge:carla-${CARLA_VERSION:-0.9.16}
    pull_policy: build # The name only keeps the versions apart; no registry has this image.
    build:
      context: ..
      dockerfile: docker/Dockerfile
      args:
        CARLA_VERSION: ${CARLA_VERSION:-0.9.16}
    platform: linux/amd64
    profiles: [client]
    init: true
    user: ${SIMBRIDGE_USER:-1000:1000}
    # In CARLA's network, the default address 127.0.0.1:2000 is the server.
    network_mode: service:carla
    depends_on:
      carla:
        condition: service_healthy
    environment:
      SIMBRIDGE_CARLA_TIMEOUT_S: "60" # The port opens before the first map has loaded.
    volumes:
      - ..:/data
      - cache:/cache

volumes:
  cache:
