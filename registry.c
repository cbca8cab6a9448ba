#include "registry.h"

/* One line per driver: each names a constant that its folder defines. */
#define SOURCES(X)                                                                                                     \
    X(seam_postgres_source)                                                                                            \
    X(seam_mysql_source)
#define SINKS(X)                                                                                                       \
    X(seam_kafka_sink)                                                                                                 \
    X(seam_mysql_sink)                                                                                                 \
    X(seam_postgres_sink)                                                                                              \
    X(seam_sqlite_sink)
#define BROKERS(X) X(seam_kafka_broker)

#define DECLARE_SOURCE(ops) extern const SeamSourceOps ops;
#define DECLARE_SINK(ops) extern const SeamSinkOps ops;
#define DECLARE_BROKER(ops) extern const SeamBrokerOps ops;
#define ADDRESS(ops) &(ops),
SOURCES(DECLARE_SOURCE)
SINKS(DECLARE_SINK)
BROKERS(DECLARE_BROKER)

static const SeamSourceOps *const sources[] = {SOURCES(ADDRESS) NULL};
static const SeamSinkOps *const sinks[] = {SINKS(ADDRESS) NULL};
static const SeamBrokerOps *const brokers[] = {BROKERS(ADDRESS) NULL};

/* Collects the schemes in `known` as it goes, for the error. */
static bool has_scheme(const char *url, const char *const *schemes, GString *known) {
    for (; *schemes; schemes++)
        if (g_strcmp0(g_uri_peek_scheme(url), *schemes) == 0)
            return true;
        else
            g_string_append_printf(known, "%s%s:", known->len ? ", " : "", *schemes);
    return false;
}

static void fail_unknown(const char *role, const char *url, const GString *known, GError **error) {
    g_autofree char *hint = g_strdup_printf("A %s URL starts with one of %s", role, known->str);
    const char *scheme = g_uri_peek_scheme(url);
    if (scheme)
        seam_fail(error, SEAM_ERROR_USAGE, hint, "\"%s\" is no kind of %s that seam knows", scheme, role);
    else
        seam_fail(error, SEAM_ERROR_USAGE, hint, "the %s is not a URL", role);
}

const SeamSourceOps *seam_registry_source(const char *url, GError **error) {
    g_autoptr(GString) known = g_string_new(NULL);
    for (const SeamSourceOps *const *source = sources; *source; source++)
        if (has_scheme(url, (*source)->schemes, known))
            return *source;
    fail_unknown("source", url, known, error);
    return NULL;
}

const SeamSinkOps *seam_registry_sink(const char *url, GError **error) {
    g_autoptr(GString) known = g_string_new(NULL);
    for (const SeamSinkOps *const *sink = sinks; *sink; sink++)
        if (has_scheme(url, (*sink)->schemes, known))
            return *sink;
    fail_unknown("destination", url, known, error);
    return NULL;
}

const SeamBrokerOps *seam_registry_broker(const char *url, GError **error) {
    g_autoptr(GString) known = g_string_new(NULL);
    for (const SeamBrokerOps *const *broker = brokers; *broker; broker++)
        if (has_scheme(url, (*broker)->schemes, known))
            return *broker;
    fail_unknown("stream", url, known, error);
    return NULL;
}
