#!/bin/sh
# setup_stores.sh DIR: installs the object stores and catalogs that `make setup test` cannot.
set -eu
. packaging/installers.sh

install_conda "$1" minio minio-server
install_jars "$1/opt/unity" io.unitycatalog:unitycatalog-server:0.8.0

if [ ! -x "$1/bin/fake-gcs-server" ]; then
    install_conda "$1" go go-nocgo
    echo "Building fake-gcs-server into $1"
    PATH=$PATH:$1/bin GOBIN=$1/bin CGO_ENABLED=0 go install github.com/fsouza/fake-gcs-server@v1.56.1
fi
