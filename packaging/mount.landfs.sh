#!/usr/bin/env bash
# Lets mount(8) and /etc/fstab start landfs: mount.landfs BRONZE DIR [-fnsv] [-o OPTION,...]
set -euo pipefail

if (($# < 2)); then
    echo "usage: mount.landfs BRONZE DIR [-o config=FILE,NAME=VALUE,...]" >&2
    exit 1
fi
command=(@BINDIR@/landfs mount)
operands=("$2" "$1")
shift 2

while getopts fnsvo:t: flag; do
    case $flag in
    f) command=(true) ;;
    o) IFS=, read -ra options <<<"$OPTARG" ;;
    n | s | v | t) ;;
    *) exit 1 ;;
    esac
done

for option in "${options[@]}"; do
    case $option in
    config=*) command+=(-c "${option#config=}") ;;
    state=*) command+=(--state "${option#state=}") ;;
    defaults | rw | auto | noauto | nofail | _netdev | nosuid | nodev | x-* | comment=*) ;;
    *) command+=(-o "$option") ;;
    esac
done
exec "${command[@]}" -- "${operands[@]}"
