"""Iceberg's reference REST catalog, and Spark with Iceberg's runtime."""

import json
import uuid

import pytest
from fixture_spark import DELTA, Spark, spark_home
from mocks import Proxy, Request, send
from stores import AWS_KEY, AWS_SECRET, TOOLS, checked


def minio_settings(servers):
    settings = {"io-impl": "org.apache.iceberg.io.ResolvingFileIO", "client.region": "us-east-1"}
    settings |= {"s3.endpoint": f"http://{servers('minio')[0]}", "s3.path-style-access": "true"}
    return settings | {"s3.access-key-id": AWS_KEY, "s3.secret-access-key": AWS_SECRET}


def catalog_address(servers):
    settings = minio_settings(servers).items()
    variables = {f"CATALOG_{name.replace('-', '__').replace('.', '_').upper()}": value for name, value in settings}
    return servers("iceberg", **variables)[0]


class RestCatalog(Proxy):
    """A new namespace of two levels. landfs reaches the catalog through this proxy."""

    def __init__(self, address):
        super().__init__(address)
        self.namespace = f"lake.n{uuid.uuid4().hex}"
        body = json.dumps({"namespace": self.namespace.split(".")}).encode()
        checked(send(address, Request("POST", "/v1/namespaces", {"content-type": "application/json"}, body)))
        self.name = f"{self.namespace}.orders"
        self.options = {"icebergCatalog": self.url, "icebergTable": self.name}

    def client(self, **properties):
        from pyiceberg.catalog import rest

        return rest.RestCatalog("rest", uri=f"http://{self.upstream}", **properties)

    def column(self, name, table=None):
        return sorted(self.client().load_table(table or self.name).scan().to_arrow()[name].to_pylist())


@pytest.fixture
def rest_catalog(cloud):
    return cloud.serve(RestCatalog(catalog_address(cloud.servers)))


@pytest.fixture(scope="session")
def iceberg_spark(servers, tmp_path_factory):
    """It writes Delta too. The REST catalog is called `rest`."""
    catalog = {"type": "rest", "uri": f"http://{catalog_address(servers)}", "cache-enabled": "false"}
    settings = {f"spark.sql.catalog.rest.{name}": value for name, value in (catalog | minio_settings(servers)).items()}
    settings |= DELTA | {"spark.sql.catalog.rest": "org.apache.iceberg.spark.SparkCatalog"}
    settings |= {"spark.sql.catalog.default_iceberg.cache-enabled": "false"}
    settings |= {"spark.sql.catalog.default_iceberg": "org.apache.iceberg.spark.SparkCatalog"}
    settings |= {"spark.sql.catalog.default_iceberg.type": "hadoop"}
    folder = tmp_path_factory.mktemp("spark")
    settings |= {"spark.sql.catalog.default_iceberg.warehouse": str(folder)}
    with Spark(3, folder, [TOOLS / "iceberg-spark", spark_home(3) / "delta"], settings) as session:
        yield session
