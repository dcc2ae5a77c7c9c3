# Build from the project's root: docker build -f docker/Dockerfile --build-arg CARLA_VERSION=0.9.16 -t simbridge .
ARG CARLA_VERSION=0.9.16

FROM python:3.14-slim-trixie AS base
COPY pyproject.toml constraints.txt README.md /src/
COPY simbridge /src/simbridge
COPY scenarios /src/scenarios
COPY models /src/models
RUN pip install --no-cache-dir --constraint /src/constraints.txt /src \
    && rm -r /src \
    && useradd --uid 1000 simbridge \
    && install -d -m 1777 /cache /data /home/simbridge
# The client, and the Python that uv downloads for it, go where every user can read them.
ENV SIMBRIDGE_CARLA_CLIENTS=/opt/carla-clients UV_PYTHON_INSTALL_DIR=/opt/python UV_NO_CACHE=1

# One stage for each version. Only the one that CARLA_VERSION names is built.
FROM base AS client-0.9.15
RUN simbridge carla install 0.9.15

FROM base AS client-0.9.16
RUN simbridge carla install 0.9.16

# The 1.0 client is not on PyPI, so its wheel comes from the server's image.
FROM base AS client-1.0
RUN --mount=from=carlasim/carla:1.0,source=/workspace/PythonAPI/carla/dist,target=/wheels \
    simbridge carla install /wheels

FROM client-${CARLA_VERSION}
# The compiled code depends on the processor, so it is made on the first run and not in the image.
# CARLA's client downloads files to HOME, which must be writable for whichever user runs the container.
ENV SIMBRIDGE_CACHE=/cache HOME=/home/simbridge
USER simbridge
WORKDIR /data
ENTRYPOINT ["simbridge"]
CMD ["--help"]
