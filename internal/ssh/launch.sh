# shellcheck shell=sh
# Runs on the remote host: makes Creel's folder, takes the guest if it is not there, and becomes it.
# Its arguments are MARK ROOT HASH NAME SIZE. It uses only what both POSIX.1-2024 and BusyBox have.

# Usage: refuse WORD DETAIL
refuse() {
  printf '\n%s %s %s\n' "$mark" "$1" "$2" >&3
  exit 1
}

# Makes a folder unless something is there, and sets mode, owner and group to what is.
examine() {
  if [ ! -e "$1" ] && [ ! -L "$1" ]; then
    why=$(mkdir "$1" 2>&1) || [ -d "$1" ] || refuse unwritable "$why"
  fi
  listing=$(ls -ldn "$1" 2>&1) || refuse unwritable "$listing"
  # shellcheck disable=SC2086 # it is split into its columns
  set -- "$1" $listing
  mode=$2 owner=$4 group=$5
  case $mode in [dl]*) ;; *) refuse file "$1" ;; esac
}

# Many systems give each user a group of their own, and folders that it may write.
# With an access list, the group's bits stand for others too.
only_my_group() {
  case $mode in *+) return 1 ;; esac
  [ "$group" = "$(id -g)" ] && [ "$(id -gn 2>/dev/null)" = "$(id -un 2>/dev/null)" ]
}

check_parent() {
  examine "$1"
  [ "$owner" = 0 ] || [ "$owner" = "$me" ] || refuse foreign-parent "$1"
  case $mode in
    l* | ?????????[tT]*) ;;
    ????????w*) refuse open-parent "$1" ;;
    ?????w*) only_my_group || refuse open-parent "$1" ;;
  esac
}

check_own() {
  examine "$1"
  case $mode in l*) refuse link "$1" ;; esac
  [ "$owner" = "$me" ] || refuse foreign "$1"
  case $mode in ?????w* | ????????w*) refuse open "$1" ;; esac
}

# Follows a path one name at a time, as the kernel does, so that each link and each folder
# on the way is checked before anything is made in it. Sets at to the real path.
walk() {
  at='' rest=$1/ links=0
  check_parent /
  while [ -n "$rest" ]; do
    step=${rest%%/*} rest=${rest#*/}
    case $step in
      '' | .) continue ;;
      ..) at=${at%/*}; continue ;;
    esac
    check_parent "$at/$step"
    case $mode in
      l*)
        [ $((links += 1)) -le 40 ] || refuse unwritable "too many levels of symbolic links at $at/$step"
        rest=$(readlink "$at/$step")/$rest
        case $rest in /*) at='' ;; esac
        ;;
      *) at=$at/$step ;;
    esac
  done
}

is_whole() { [ -f "$1" ] && [ "$(wc -c <"$1")" -eq "$size" ]; }

# Each login touches its guest's folder. A program that still runs cannot be opened to write.
remove_unused() {
  set +f
  for old in "$guests"/*; do
    if [ "$old" != "$guests/$hash" ] && [ -n "$(find "$old" -prune -mtime +21)" ]; then
      if [ ! -f "$old/$name" ] || true >>"$old/$name"; then rm -rf "$old"; fi
    fi
  done 2>/dev/null
  set -f
}

receive() {
  upload=$guests/upload-$mark
  trap 'rm -f "$upload"' EXIT
  trap exit HUP PIPE TERM
  # Running a small program first saves an upload that could not be run.
  why=$({ echo '#!/bin/sh' | cat >"$upload" && chmod 700 "$upload"; } 2>&1) || refuse unwritable "$why"
  "$upload" 2>/dev/null || refuse noexec "$root"
  printf '\n%s send\n' "$mark" >&3
  why=$(head -c "$size" 2>&1 >"$upload") || refuse unwritable "$why"
  is_whole "$upload" || refuse unwritable "only part of the guest was written"
  why=$({ mkdir -p "$guests/$hash" && mv -f "$upload" "$guests/$hash/$name"; } 2>&1) || refuse unwritable "$why"
}

# Prints the real path of ROOT. It runs in a subshell, so the guest inherits none of its settings.
prepare() {
  mark=$1 hash=$3 name=$4 size=$5
  set -f
  umask 077
  export LC_ALL=C
  for tool in cat chmod find head id ls mkdir mv readlink rm touch wc; do
    command -v "$tool" >/dev/null || refuse tool "$tool"
  done
  case $2 in /*) ;; *) refuse homeless "$2" ;; esac
  me=$(id -u)
  walk "${2%/*}"
  root=$at/${2##*/}
  guests=$root/.guest
  check_own "$root"
  check_own "$guests"
  touch -c "$guests/$hash" 2>/dev/null
  remove_unused
  is_whole "$guests/$hash/$name" || receive
  printf '%s\n' "$root"
}

{ creel_root=$(prepare "$@"); } 3>&1 || exit
printf '\n%s start\n' "$1"
exec "$creel_root/.guest/$3/$4" attend "$creel_root"
