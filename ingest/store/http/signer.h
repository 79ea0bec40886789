/* Finds a cloud's credentials, keeps them fresh, and puts them on requests. Any number of threads may share one. */
#pragma once

#include "base/options.h"
#include "ingest/store/http/json.h"

#include <pthread.h>
#include <stdatomic.h>

/* Each cloud gives these fields its own meaning. */
struct credentials {
    char *id, *secret, *token;
    int64_t expires; /* 0: never */
};
void credentials_clear(struct credentials *credentials);
#define AUTO_CREDENTIALS __attribute__((cleanup(credentials_clear))) struct credentials

struct signer {
    struct options *options; /* its own copy */
    char *scope;             /* AWS: "region/service", which changes under the lock. Azure: the account */
    int (*fetch)(const struct signer *signer, struct credentials *credentials, struct error *err);
    /* Adds headers. `query`, if it sets it, is encoded text to add to the call's own. */
    void (*apply)(const struct signer *signer, const struct credentials *credentials, struct http_call *call,
                  char **query);
    /* S3: the bucket's name, if it is at Amazon's own address, which depends on its region. */
    char *amazon_bucket;
    atomic_int_least64_t gave_up_at; /* when a call last ran out of patience, unless one has been answered since */
    pthread_mutex_t lock;            /* guards the rest, and is held while fetching so that only one thread does */
    struct credentials current;
    int64_t renew_at; /* 0: there are none */
};

struct signer *signer_new(const struct options *options, struct signer model);
void signer_free(struct signer *signer);
MUST_CHECK int signer_sign(struct signer *signer, struct http_call *call, char **query, struct error *err);
/* Drops the credentials, after the service has refused them as expired. */
void signer_forget(struct signer *signer);
/* S3 has said that the bucket is in that region. */
void signer_set_region(struct signer *signer, const char *region);

/* The variable's value, or NULL if it is unset or empty. */
const char *variable(const char *name);
const char *variable_or(const char *name, const char *otherwise);
bool variable_is_true(const char *name);
/* The option's value if it is set, or else that of the environment variable. */
const char *setting(const char *option, const char *variable_name);
/* A token that is kept in a file, without the space around it. The caller frees it. */
MUST_CHECK int read_token_file(const char *path, char **token, struct error *err);
/* A call to a machine's metadata service. `path` may be NULL. */
struct http_call metadata_call(const char *method, const char *service, const char *path);
/* Posts `form`, unless it is NULL, and reads an OAuth token and its lifetime from the reply. */
MUST_CHECK int oauth_fetch(struct http_call *call, const GArray *form, struct credentials *credentials,
                           struct error *err);
/* Runs a command line without a shell, and gives what it printed. `environment` may be NULL. The caller frees it. */
MUST_CHECK int run_credential_program(const char *command, char **environment, char **output, struct error *err);
void add_bearer_token(struct http_call *call, const char *token);
/* A signer's `apply` for such a token. */
void apply_bearer_token(const struct signer *signer, const struct credentials *credentials, struct http_call *call,
                        char **query);

enum { HMAC_SIZE = 32 };
/* `out` may be where `key` is. */
void hmac_sha256(struct span key, struct span text, uint8_t out[static HMAC_SIZE]);
