ARG DEBIAN=debian:bookworm-slim
FROM $DEBIAN

RUN apt-get update --error-on=any \
 && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
      bash ca-certificates curl git jq python3 ripgrep \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --create-home --uid 1000 --shell /bin/bash sandbox

USER sandbox
WORKDIR /home/sandbox
CMD ["sleep", "infinity"]
