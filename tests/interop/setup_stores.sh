#!/bin/sh
# setup_stores.sh DIR: installs the object stores and catalogs that `make setup test` cannot.
set -eu
. packaging/installers.sh

install_conda "$1" minio minio-server
install_jars "$1/opt/unity" io.unitycatalog:unitycatalog-server:0.8.0
