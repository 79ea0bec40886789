#include "base/units.h"
#include "ingest/store/auth/aws.h"
#include "ingest/store/bucket/bucket.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static void a_request_with_an_unsorted_query_has_its_known_signature(void **state) {
    (void)state;
    struct error err;
    int64_t now = 0;
    assert_int_equal(parse_time("2026-01-02T03:04:05Z", NULL, &now, &err), 0);
    g_autofree char *path = http_encode_path("/lake/a b/c=d");
    AUTO_CALL call = http_call_to("GET", g_strconcat("http://127.0.0.1:9000", path, NULL), NULL, 0);
    http_pairs_add(call.query, "prefix", "x/y");
    http_pairs_add(call.query, "list-type", "2");
    aws_sign(&(struct credentials){.id = "landfs", .secret = "landfs-secret"}, "us-east-1/s3", now, &call);
    assert_string_equal(http_pairs_find(call.headers, "authorization"),
                        "AWS4-HMAC-SHA256 Credential=landfs/20260102/us-east-1/s3/aws4_request, "
                        "SignedHeaders=host;x-amz-content-sha256;x-amz-date, "
                        "Signature=6ff4dda33e807ad20eb64523327b4059426f854896b12ff92762279fbba6895c");
}

/* Signs a request for `location` after S3 has named `region`, and sends nothing. */
static void assert_address(const char *location, const char *first_region, const char *region, const char *expected) {
    struct error err;
    g_autofree char *setting = g_strconcat("region=", first_region, NULL), *query = NULL;
    g_autoptr(Options) options = NULL;
    assert_int_equal(options_parse((const char *[]){"awsAccessKey=a", "awsSecretKey=b", setting}, 3, &options, &err),
                     0);
    struct store *store;
    assert_int_equal(store_open(location, options, &store, &err), 0);
    struct bucket *bucket = (struct bucket *)store;
    AUTO_CALL call = bucket_call(bucket, "GET", "a b");
    if (region)
        signer_set_region(bucket->signer, region);
    assert_int_equal(signer_sign(bucket->signer, &call, &query, &err), 0);
    assert_string_equal(call.url, expected);
    assert_non_null(strstr(http_pairs_find(call.headers, "authorization"), region ? region : first_region));
    store_close(store);
}

static void a_bucket_is_addressed_in_its_own_region_and_partition(void **state) {
    (void)state;
    g_unsetenv("AWS_ENDPOINT_URL");
    g_unsetenv("AWS_ENDPOINT_URL_S3");
    assert_address("s3://lake/t", "us-east-1", "eu-west-1", "https://lake.s3.eu-west-1.amazonaws.com/t/a%20b");
    assert_address("s3://my.lake/t", "us-east-1", "eu-west-1", "https://s3.eu-west-1.amazonaws.com/my.lake/t/a%20b");
    assert_address("s3://lake", "cn-north-1", "cn-northwest-1",
                   "https://lake.s3.cn-northwest-1.amazonaws.com.cn/a%20b");
    assert_address("s3://lake", "eusc-de-east-1", NULL, "https://lake.s3.eusc-de-east-1.amazonaws.eu/a%20b");
    assert_address("s3://lake", "us-gov-west-1", NULL, "https://lake.s3.us-gov-west-1.amazonaws.com/a%20b");
}

static void a_service_and_its_region_are_read_only_from_amazons_addresses(void **state) {
    (void)state;
    g_autofree char *service = NULL, *region = NULL;
    aws_read_address("https://glue.eu-west-1.amazonaws.com.example.org/iceberg", &service, &region);
    assert_null(service);
    aws_read_address("https://glue.cn-north-1.amazonaws.com.cn/iceberg", &service, &region);
    assert_string_equal(service, "glue");
    assert_string_equal(region, "cn-north-1");
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_request_with_an_unsorted_query_has_its_known_signature),
                                       cmocka_unit_test(a_bucket_is_addressed_in_its_own_region_and_partition),
                                       cmocka_unit_test(a_service_and_its_region_are_read_only_from_amazons_addresses)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
