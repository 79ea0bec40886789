#!/bin/sh
# `make demo`: mounts a scratch directory, writes files with ordinary tools, shows the result and unmounts.
set -eu
PATH=$(dirname "$(realpath "$1")"):$PATH
scratch=$(mktemp -d)
cd "$scratch"
mkdir landing

finish() {
    landfs unmount landing >/dev/null 2>&1 || true
    cd /
    rm -rf --one-file-system "$scratch"
}
trap finish EXIT

show() {
    printf '\n$ %s\n' "$1"
    eval "$1"
}

show 'landfs mount landing bronze --state state'
show 'mkdir landing/orders landing/events'
show "printf 'id,item,price\n1,tea,3.50\n2,\"milk, oat\",2.10\n' > landing/orders/monday.csv"
show "printf 'Orders, Tuesday\n\nID;Item;Price;Gift\n3;bread;4.00;yes\n' > landing/orders/tuesday.csv"
show "echo '{\"user\":{\"id\":7},\"action\":\"login\"}' | gzip > landing/events/today.json.gz"
show 'landfs wait landing'
show 'cat landing/.state/status'
show 'landfs files landing'
show 'landfs show bronze/orders'
show 'landfs show bronze/events'
show 'landfs unmount landing'
