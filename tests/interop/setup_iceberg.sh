#!/bin/sh
# setup_iceberg.sh DIR: installs Iceberg's readers and its reference REST catalog.
set -eu
. packaging/installers.sh

# DuckDB's extensions must be of its own version.
install_pip "$1" pyiceberg==0.12.0 duckdb-extension-iceberg==1.5.1 duckdb-extension-avro==1.5.1 \
    duckdb-extension-httpfs==1.5.1
install_jars "$1/opt/iceberg-spark" org.apache.iceberg:iceberg-spark-runtime-3.5_2.12:1.11.0 \
    org.apache.iceberg:iceberg-aws-bundle:1.11.0
# The catalog also uses Iceberg's and Hadoop's libraries, which come with Unity Catalog.
install_jars "$1/opt/iceberg-rest" org.apache.iceberg:iceberg-open-api:1.11.0:test-fixtures \
    org.apache.iceberg:iceberg-core:1.11.0:tests org.eclipse.jetty.ee10:jetty-ee10-servlet:12.1.8 \
    org.eclipse.jetty.compression:jetty-compression-server:12.1.8 \
    org.eclipse.jetty.compression:jetty-compression-gzip:12.1.8 org.xerial:sqlite-jdbc:3.50.3.0 \
    org.apache.hadoop:hadoop-client-runtime:3.4.3
