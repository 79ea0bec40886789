/* One HTTP request, signed afresh and tried again until it has a final answer. Connections are kept for reuse. */
#pragma once

#include "base/buf.h"

struct signer;

struct http_pair {
    char *name, *value;
};

/* A range of a file that takes the body of a 2xx as it arrives. */
struct http_sink {
    int fd;
    int64_t offset, room;
    int64_t received; /* also what there was no room for */
    int error;        /* an errno */
};

struct http_call {
    const char *method;
    char *url;       /* with its path encoded, and no query: it may be shown */
    GArray *query;   /* struct http_pair, not encoded */
    GArray *headers; /* struct http_pair, names in lower case */
    struct span body;
    struct http_sink *sink;    /* or NULL */
    struct signer *signer;     /* or NULL */
    int64_t patience;          /* how long to go on trying */
    int64_t silence;           /* how long one try may hear nothing; 0: as long as `patience` */
    bool to_metadata_service;  /* one quick try, and never through a proxy */
    bool to_s3;                /* it goes on to the region that a refusal names */
    bool conflict_is_final;    /* the same call cannot succeed after a 409 */
    const char *reply_element; /* a 200 without this XML element is an error after all; or NULL */

    long status;
    struct buf reply;
    GArray *reply_headers;
};

/* Takes `url`. */
struct http_call http_call_to(const char *method, char *url, struct signer *signer, int64_t patience);
void http_call_free(struct http_call *call);
#define AUTO_CALL __attribute__((cleanup(http_call_free))) struct http_call

GArray *http_pairs_new(void);
/* A NULL value adds nothing. */
void http_pairs_add(GArray *pairs, const char *name, const char *value);
const char *http_pairs_find(const GArray *pairs, const char *name);
/* A copy of those whose names start with `prefix`, sorted by name. */
GArray *http_pairs_sorted(const GArray *pairs, const char *prefix);
/* `a=1&b=2`, percent-encoded: a query or a form. The caller frees it. */
char *http_pairs_encode(const GArray *pairs);
/* Percent-encodes all but `/`. The caller frees it. */
char *http_encode_path(const char *path);
/* With `+` for a space. NULL if it is not well encoded. The caller frees it. */
char *http_decode_form(const char *text);

/* What follows the host in a URL with no query; "" if nothing does. */
const char *http_url_path(const char *url);

enum { HTTP_DATE_SIZE = 32 };
char *http_format_date(int64_t time, char out[static HTTP_DATE_SIZE]);
/* 0 for NULL, or for text that is no HTTP date. */
int64_t http_parse_date(const char *text);

/* 0 for a 2xx. Otherwise `status` tells the answer, if there was one, and the code is -ENOENT for 404, -EEXIST for 409
 * and 412, -EACCES for 401 and 403, -EIO for any other, and -ECOMM for none. */
MUST_CHECK int http_perform(struct http_call *call, struct error *err);
