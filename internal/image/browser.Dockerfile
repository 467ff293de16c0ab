ARG DEBIAN=debian:bookworm-slim
FROM $DEBIAN

# noVNC is unpacked, not installed: only its web page is wanted, and the package
# depends on Node and on parts of OpenStack.
RUN apt-get update --error-on=any \
 && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
      ca-certificates chromium websockify x11vnc xvfb \
      fonts-liberation fonts-noto-cjk fonts-noto-color-emoji \
 && cd /tmp && apt-get download novnc && dpkg --extract novnc_*.deb / \
 && rm -rf novnc_*.deb /var/lib/apt/lists/* \
 && useradd --create-home --uid 1000 --shell /bin/bash sandbox

USER sandbox
WORKDIR /home/sandbox
CMD ["sleep", "infinity"]
