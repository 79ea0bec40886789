#include "base/units.h"
#include "ingest/store/cloud/aws.h"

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

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_request_with_an_unsorted_query_has_its_known_signature)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
