# Debian 12's own Node is 18.
ARG NODE=node:24-bookworm-slim
FROM $NODE AS node

FROM openclaw-sandbox:bookworm-slim
USER root

RUN apt-get update --error-on=any \
 && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
      build-essential pkg-config python3-dev python3-pip python3-venv \
      file less openssh-client procps rsync sqlite3 unzip wget xz-utils zip zstd \
 && rm -rf /var/lib/apt/lists/*

COPY --from=node /usr/local/ /usr/local/
# Yarn's links lead to files that were not copied. pnpm is installed outright, since
# Corepack would fetch it on first use, when a sandbox has no network.
RUN rm -f /usr/local/bin/yarn /usr/local/bin/yarnpkg /usr/local/bin/docker-entrypoint.sh \
 && npm install --global --cache /tmp/npm pnpm@10 \
 && rm -rf /tmp/npm /tmp/node-compile-cache

USER sandbox
