/* seam.yaml, or its equivalent from --from and --to. Read-only once loaded, so any thread may use it. */
#pragma once

#include "config/document.h"
#include "config/schedule.h"
#include "model/table.h"

/* A source or destination, as its driver sees it. */
typedef struct {
    char *name;
    char *url;       /* its password is registered as a secret */
    char *folder;    /* of the configuration file: relative paths start here */
    json_t *options; /* the whole entry, validated against the schema, for settings such as `slot` */
} SeamEndpoint;

/* False for a destination with `copy: false`, which starts from the log. */
static inline bool seam_endpoint_wants_copy(const SeamEndpoint *destination) {
    return !json_is_false(json_object_get(destination->options, "copy"));
}

typedef struct {
    SeamEndpoint endpoint;
    int copy_workers;
    int partitions; /* how many appliers share its tables, for each destination */
    /* Ask about these through config/rules.h. */
    GPtrArray *rules; /* the `tables:` entries, least specific first; empty if all tables are meant */
    SeamSchedule *schedule;
    const SeamDocument *document;
} SeamSourceConfig;

typedef struct {
    char *state_dir;
    char *hash_key; /* NULL if unset; set wherever a rule hashes */
    /* Holds the stream and the state, and is named by their prefix. NULL where the state folder does. */
    SeamEndpoint *broker;
    int64_t retention_seconds, max_size;
    GPtrArray *sources;      /* of SeamSourceConfig */
    GPtrArray *destinations; /* of SeamEndpoint */
    SeamDocument *document;
} SeamConfig;

/* Errors are of class USAGE and name the line. */
SeamConfig *seam_config_load(const char *path, GError **error);
/* The same for a text that would be the file at `path`. */
SeamConfig *seam_config_parse(const char *path, const char *text, size_t size, GError **error);
/* One source and one destination, each named after its driver, with the state in ./.seam. */
SeamConfig *seam_config_from_urls(const char *from, const char *to, GError **error);
void seam_config_free(SeamConfig *config);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SeamConfig, seam_config_free)

/* NULL if there is none of that name. */
const SeamSourceConfig *seam_config_find_source(const SeamConfig *config, const char *name);
const SeamEndpoint *seam_config_find_destination(const SeamConfig *config, const char *name);

/* <state_dir>/stream/<source> */
char *seam_config_stream_folder(const SeamConfig *config, const char *source);
