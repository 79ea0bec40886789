#!/bin/sh
# setup_spark.sh DIR: installs the current Delta on Spark, and Delta 3.3 on Spark 3.5.
set -eu
. packaging/installers.sh

# install_spark DIR NAME VERSION DELTA_ARTIFACT
install_spark() {
    home=$1/opt/$2
    if [ ! -d "$home/pyspark-$3.dist-info" ]; then
        echo "Installing Spark $3 into $home"
        rm -rf "$home"
        install_pip "$1" --no-compile --target "$home" "pyspark==$3"
    fi
    install_jars "$home/delta" "$4"
}

command -v java >/dev/null || install_debian openjdk-17-jre-headless
install_spark "$1" spark-4 4.2.0 io.delta:delta-spark_4.2_2.13:4.4.1
install_spark "$1" spark-3 3.5.7 io.delta:delta-spark_2.12:3.3.2
