#!/bin/sh
# The tests mount filesystems and act as several users. Says so in one line where they cannot.
refuse() {
    echo "The tests cannot run here: $1. \`make lint unit\` needs no mount." >&2
    exit 1
}

[ "$(id -u)" = 0 ] || refuse "they need root, so run make with sudo"
(: </dev/fuse) 2>/dev/null || refuse "/dev/fuse cannot be opened; give a container --device /dev/fuse"
unshare --mount --propagation unchanged true 2>/dev/null || refuse "root may not mount; run a container with --privileged"
