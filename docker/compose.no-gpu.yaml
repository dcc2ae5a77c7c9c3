# Add to compose.yaml on a machine without a GPU. Physics works; cameras do not, and can crash the server.
services:
  carla:
    command: [bash, -c, "exec bash CarlaU*.sh -nullrhi -nosound"]
    deploy: !reset null
