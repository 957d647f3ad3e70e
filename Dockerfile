# One image for the web process and the workers. It tunes when it is given GPUs, and only serves when it is not.

FROM python:3.11-slim-bookworm AS build
# The default build of torch brings CUDA and NVRTC with it, so the host needs only a driver.
ARG TORCH=torch==2.13.0
# Lets an image that never tunes take a CPU build of torch from another index.
ARG PIP_EXTRA_INDEX_URL
# torch is most of the image. In a layer of its own, it is not fetched again when the source changes.
RUN python -m venv /opt/tilebook \
    && /opt/tilebook/bin/pip install --no-cache-dir "$TORCH"
COPY . /src
RUN /opt/tilebook/bin/pip install --no-cache-dir "/src[server]"

FROM python:3.11-slim-bookworm
# Triton compiles its launcher with the C compiler.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends gcc libc6-dev \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --no-log-init --create-home --home-dir /data tilebook
COPY --from=build /opt/tilebook /opt/tilebook
ENV PATH=/opt/tilebook/bin:$PATH \
    TILEBOOK_DB=sqlite:////data/tilebook.db \
    TILEBOOK_CACHE=/data/cache \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=15s --timeout=5s --start-period=60s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8000, timeout=4); c.request('GET', '/healthz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["tilebook"]
# This address needs TILEBOOK_TOKEN.
CMD ["serve", "--host", "0.0.0.0"]
