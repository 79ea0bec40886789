#!/bin/sh
# setup_stores.sh DIR: installs the object stores that `make setup test` cannot.
set -eu
. packaging/installers.sh

install_conda "$1" minio minio-server
