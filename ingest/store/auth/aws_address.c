/* AWS is split into partitions, each with a domain of its own. */
#include "ingest/store/auth/aws.h"

static const struct {
    const char *region_prefix, *domain;
} partitions[] = {
    {"cn-", "amazonaws.com.cn"},   {"eusc-", "amazonaws.eu"},      {"us-iso-", "c2s.ic.gov"},
    {"us-isob-", "sc2s.sgov.gov"}, {"eu-isoe-", "cloud.adc-e.uk"}, {"us-isof-", "csp.hci.ic.gov"},
    {"", "amazonaws.com"},
};

static const char *domain_of(const char *region) {
    size_t i = 0;
    while (!g_str_has_prefix(region, partitions[i].region_prefix))
        i++;
    return partitions[i].domain;
}

char *aws_address(const char *service, const char *region) {
    return g_strdup_printf("https://%s.%s.%s", service, region, domain_of(region));
}

/* A name with dots would not match the certificate of a host named after it. */
char *aws_bucket_address(const char *bucket, const char *region, const char *path) {
    return strchr(bucket, '.') ? g_strdup_printf("https://s3.%s.%s/%s%s", region, domain_of(region), bucket, path)
                               : g_strdup_printf("https://%s.s3.%s.%s%s", bucket, region, domain_of(region), path);
}

void aws_read_address(const char *url, char **service, char **region) {
    g_autoptr(GUri) uri = g_uri_parse(url, G_URI_FLAGS_NONE, NULL);
    g_auto(GStrv) labels = g_strsplit(uri && g_uri_get_host(uri) ? g_uri_get_host(uri) : "", ".", 3);
    if (g_strv_length(labels) == 3 && g_str_equal(labels[2], domain_of(labels[1]))) {
        *service = g_strndup(labels[0], strcspn(labels[0], "-")); /* glue-fips is glue */
        *region = g_strdup(labels[1]);
    }
}
