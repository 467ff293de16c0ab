# The gateway's own image. scripts/docker-setup.sh builds and starts it; see docs/images.md.
FROM golang:1.26-bookworm AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
# Without cgo both are static, which the guest must be to run in any sandbox's image.
RUN CGO_ENABLED=0 go build -trimpath -ldflags=-s -o /out/ ./cmd/creel ./cmd/creel-guest

FROM docker:28-cli AS client

FROM debian:bookworm-slim
RUN apt-get update --error-on=any \
 && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends ca-certificates git \
 && rm -rf /var/lib/apt/lists/*
COPY --from=client /usr/local/bin/docker /usr/local/bin/
COPY --from=build /out/ /usr/local/bin/

# The ids of whoever owns the state directory and the workspace on the host.
ARG CREEL_UID=1000
ARG CREEL_GID=1000
RUN groupadd --non-unique --gid "$CREEL_GID" creel \
 && useradd --non-unique --no-log-init --create-home --uid "$CREEL_UID" --gid creel creel
USER creel
ENV HOME=/home/creel
WORKDIR /home/creel
CMD ["creel", "gateway", "run"]
