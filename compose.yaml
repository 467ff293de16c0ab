# The gateway in a container. scripts/docker-setup.sh builds its image and writes these
# variables to .env; see docs/images.md.
services:
  gateway:
    image: ${GATEWAY_IMAGE:?run scripts/docker-setup.sh}
    init: true
    restart: unless-stopped
    cap_drop: [ALL]
    security_opt: ["no-new-privileges"]
    working_dir: ${GATEWAY_WORKSPACE:?run scripts/docker-setup.sh}
    environment:
      CREEL_STATE_DIR: ${GATEWAY_STATE:?run scripts/docker-setup.sh}
    # The engine looks for a sandbox's folders on the host, so each has the same path inside.
    volumes:
      - type: bind
        source: ${GATEWAY_STATE}
        target: ${GATEWAY_STATE}
      - type: bind
        source: ${GATEWAY_WORKSPACE}
        target: ${GATEWAY_WORKSPACE}
