#!/usr/bin/env bash
# Builds the gateway's image and starts it with Compose. Run it again to update or change it.
#
#   [OPENCLAW_SANDBOX=1] scripts/docker-setup.sh [--no-cache] [--network NAME] [--build-arg NAME=VALUE]...
#
#   OPENCLAW_SANDBOX        1, true, yes or on: run tools in containers beside the gateway's
#   OPENCLAW_DOCKER_SOCKET  the engine's socket (a unix DOCKER_HOST, else /var/run/docker.sock)
#   CREEL_STATE_DIR         config and state ($OPENCLAW_STATE_DIR, else ~/.creel)
#   CREEL_WORKSPACE         the project's folder (workspace in the state directory)
#   CREEL_IMAGE             the name of the gateway's image (creel:local)
set -euo pipefail

fail() {
  printf 'docker-setup: %s\nFix: %s\n' "$1" "$2" >&2
  exit 1
}

case ${1:-} in -h | --help) sed -n '2,10s/^# \{0,1\}//p' "$0" && exit ;; esac

case $(printf %s "${OPENCLAW_SANDBOX:-}" | tr '[:upper:]' '[:lower:]') in
  1 | true | yes | on) sandbox=true ;;
  '' | 0 | false | no | off) sandbox=false ;;
  *) fail "OPENCLAW_SANDBOX=$OPENCLAW_SANDBOX is neither on nor off" "set it to 1, true, yes or on, or unset it" ;;
esac

socket=/var/run/docker.sock
case ${DOCKER_HOST:-} in unix://*) socket=${DOCKER_HOST#unix://} ;; esac
socket=${OPENCLAW_DOCKER_SOCKET:-$socket}
if $sandbox && [[ $socket != /* || ! -S $socket ]]; then
  fail "there is no socket at $socket" "set OPENCLAW_DOCKER_SOCKET to the absolute path of the engine's socket"
fi

command -v docker >/dev/null || fail "there is no docker program on PATH" "install Docker"
if docker compose version >/dev/null 2>&1; then
  compose=(docker compose)
elif command -v docker-compose >/dev/null; then
  compose=(docker-compose)
else
  fail "Docker Compose is not installed" "install Docker's compose plugin"
fi
docker version >/dev/null || fail "the Docker engine does not answer" "start it, and see that \`docker info\` works"

# The gateway never runs as root.
uid=$(id -u) gid=$(id -g)
if [ "$uid" = 0 ]; then uid=${SUDO_UID:-1000} gid=${SUDO_GID:-1000}; fi
if [ "$uid" = 0 ]; then uid=1000 gid=1000; fi

# Prints a folder's real path, which is the one that Creel gives the engine. It is made
# here if need be, since the engine would make it root's.
folder() {
  local path=$1
  if [ ! -e "$path" ]; then
    mkdir -p -- "$(dirname -- "$path")" && mkdir -m 700 -- "$path" || exit
    [ "$(id -u)" != 0 ] || chown -- "$uid:$gid" "$path" || exit
  fi
  path=$(CDPATH='' cd -- "$path" && pwd -P) || exit
  case $path in *[:\'\\$'\n']*) fail "Compose cannot mount $path" "choose a path with no colon, quote, backslash or line break" ;; esac
  [ -n "$(find "$path" -maxdepth 0 -user "$uid")" ] ||
    fail "$path does not belong to user $uid, as whom the gateway runs" "run this as the folder's owner, or choose another folder"
  printf '%s\n' "$path"
}

GATEWAY_STATE=$(folder "${CREEL_STATE_DIR:-${OPENCLAW_STATE_DIR:-$HOME/.creel}}")
GATEWAY_WORKSPACE=$(folder "${CREEL_WORKSPACE:-$GATEWAY_STATE/workspace}")
# Creel refuses these itself, but in a container it cannot know where the host's home is.
case $(cd "$HOME" 2>/dev/null && pwd -P)/ in "${GATEWAY_WORKSPACE%/}"/* | "${GATEWAY_STATE%/}"/*)
  fail "the workspace or the state directory holds your whole home directory" "name a folder of its own for each"
  ;;
esac
GATEWAY_IMAGE=${CREEL_IMAGE:-creel:local}
export GATEWAY_STATE GATEWAY_WORKSPACE GATEWAY_IMAGE
cd "$(dirname "$0")/.."
# A sandbox that could edit these files would choose what the next run mounts.
case $(pwd -P)/ in "$GATEWAY_WORKSPACE"/*)
  fail "the workspace $GATEWAY_WORKSPACE holds this script and its Compose files" "run it from a copy of Creel that lies outside the workspace"
  ;;
esac

docker build --force-rm --tag "$GATEWAY_IMAGE" --build-arg "CREEL_UID=$uid" --build-arg "CREEL_GID=$gid" "$@" .

export COMPOSE_FILE=compose.yaml GATEWAY_SOCKET='' GATEWAY_SOCKET_GID=''
if $sandbox; then
  COMPOSE_FILE+=:compose.sandbox.yaml GATEWAY_SOCKET=$socket
  # Asked from inside, because an engine in a virtual machine shows another group there.
  GATEWAY_SOCKET_GID=$(docker run --rm --network none --mount "type=bind,source=$socket,target=/socket" "$GATEWAY_IMAGE" stat -c %g /socket)
fi

# Compose reads .env, so that later commands need none of this. The names there are not the
# caller's, whose own values would win over the checked ones. Other lines are kept.
saved='COMPOSE_FILE GATEWAY_IMAGE GATEWAY_STATE GATEWAY_WORKSPACE GATEWAY_SOCKET GATEWAY_SOCKET_GID'
others=$(grep -sEv "^(${saved// /|})=" .env || true)
{
  [ -z "$others" ] || printf '%s\n' "$others"
  for name in $saved; do printf "%s='%s'\n" "$name" "${!name}"; done
} >.env

once() { "${compose[@]}" run --rm -T gateway "$@" </dev/null; }
if $sandbox; then
  once creel config set agents.defaults.sandbox.backend docker
  # With any other mode, some session would run its commands next to the engine's socket.
  once creel config set agents.defaults.sandbox.mode all
  once docker image inspect openclaw-sandbox:bookworm-slim >/dev/null 2>&1 || once creel image build default --backend docker "$@"
fi

"${compose[@]}" up --detach
ready() { [[ $("${compose[@]}" exec -T gateway creel gateway status --json 2>/dev/null </dev/null) == *'"running": true'* ]]; }
deadline=$((SECONDS + 30))
until ready; do
  [ $SECONDS -lt $deadline ] || fail "the gateway did not start" "see why in \`${compose[*]} logs gateway\`"
  sleep 0.2
done

printf '\nThe gateway is running.\n  state      %s\n  workspace  %s\n' "$GATEWAY_STATE" "$GATEWAY_WORKSPACE"
if $sandbox; then
  echo "Try it, from $PWD: ${compose[*]} exec gateway creel run -- ls"
else
  echo "It cannot reach the engine, so calls that need a sandbox fail. To let it, run this again with OPENCLAW_SANDBOX=1."
fi
