#!/bin/sh
# setup_spark.sh DIR: installs the current Delta on Spark, and Delta 3.3 on Spark 3.5.
set -eu
. packaging/installers.sh

# install_spark DIR NAME VERSION
install_spark() {
    [ ! -d "$1/opt/$2/pyspark-$3.dist-info" ] || return 0
    echo "Installing Spark $3 into $1/opt/$2"
    rm -rf "$1/opt/$2"/py*
    install_pip "$1" --no-compile --upgrade --target "$1/opt/$2" "pyspark==$3"
}

# Most of the time goes on downloads, so they run side by side.
install_spark "$1" spark-4 4.2.0 &
current=$!
install_spark "$1" spark-3 3.5.7 &
older=$!
command -v java >/dev/null || install_debian openjdk-17-jre-headless
install_jars "$1/opt/spark-4/delta" io.delta:delta-spark_4.2_2.13:4.4.1
install_jars "$1/opt/spark-3/delta" io.delta:delta-spark_2.12:3.3.2
wait "$current"
wait "$older"
