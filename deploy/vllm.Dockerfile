# vLLM's own image, with Tilebook and a book's compiled kernels. The build needs no GPU. From the repository's root:
#   docker build --file deploy/vllm.Dockerfile --tag vllm-tilebook .
# docs/guides/kubernetes.md has the arguments.

ARG VLLM_IMAGE=docker.io/vllm/vllm-openai:v0.36.0
FROM ${VLLM_IMAGE}

# vLLM is installed into the system's Python. Tilebook takes its torch, Triton and NVRTC as they are.
RUN --mount=type=bind,target=/src \
    cp -a /src /tmp/tilebook \
    && uv pip install --system --no-cache /tmp/tilebook \
    && rm -r /tmp/tilebook
COPY deploy/books /opt/tilebook/books

# The book to compile for, which is also what a container runs on unless it sets others.
ARG TILEBOOK_BOOK=""
ARG TILEBOOK_URL=""
ARG GPU=""
ARG OPS=""
ENV TILEBOOK_BOOK=${TILEBOOK_BOOK} \
    TILEBOOK_URL=${TILEBOOK_URL} \
    TILEBOOK_CACHE=/opt/tilebook/cache

# Group 0 may write the cache, so that vLLM's user 2000 can add to it, and so can an arbitrary one under OpenShift.
# The token is a build secret, which stays out of the image. doctor fails the build if a part of the plug-in would not load.
RUN --mount=type=secret,id=tilebook_token \
    if [ -f /run/secrets/tilebook_token ]; then TILEBOOK_TOKEN=$(cat /run/secrets/tilebook_token); export TILEBOOK_TOKEN; fi \
    && tilebook warm --gpu "${GPU}" --ops "${OPS}" \
    && TILEBOOK_GPU="${GPU}" tilebook doctor \
    && chmod -R a+rX,g+w /opt/tilebook

# A server of this image never runs as stock vLLM unnoticed. The entry point stays `vllm serve`.
ENV TILEBOOK_REQUIRE=1
