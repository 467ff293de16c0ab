# Added to compose.yaml by OPENCLAW_SANDBOX=1. With the engine's socket the gateway can start
# sandboxes beside itself, and can do all that root can on the host.
services:
  gateway:
    group_add: ["${GATEWAY_SOCKET_GID:?run scripts/docker-setup.sh with OPENCLAW_SANDBOX=1}"]
    volumes:
      - type: bind
        source: ${GATEWAY_SOCKET:?run scripts/docker-setup.sh with OPENCLAW_SANDBOX=1}
        target: /var/run/docker.sock
