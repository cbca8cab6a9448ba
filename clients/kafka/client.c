#include "clients/kafka/client.h"

#include "base/log.h"

enum { CONNECT_MS = 10000, LONGEST_TRY_MS = 2000, ABORT_MS = 1000 };

static const char *const access_hint = "Grant this user the access that docs/kafka.md lists.";
static const char *const size_hint =
    "Raise the topic's max.message.bytes, and the property message.max.bytes if you have set it.";
static const char *const record_hint = "A table without a key needs a topic with cleanup.policy=delete.";
static const char *const login_hint = "Check security.protocol and the sasl.* and ssl.* settings under \"properties\".";

/* Every other error may pass. */
static const struct {
    rd_kafka_resp_err_t code;
    const char *const *hint;
} permanent[] = {
    {RD_KAFKA_RESP_ERR__AUTHENTICATION, &login_hint},
    {RD_KAFKA_RESP_ERR__SSL, &login_hint},
    {RD_KAFKA_RESP_ERR_SASL_AUTHENTICATION_FAILED, &login_hint},
    {RD_KAFKA_RESP_ERR_UNSUPPORTED_SASL_MECHANISM, &login_hint},
    {RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED, &access_hint},
    {RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED, &access_hint},
    {RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED, &access_hint},
    {RD_KAFKA_RESP_ERR_TRANSACTIONAL_ID_AUTHORIZATION_FAILED, &access_hint},
    {RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE, &size_hint},
    {RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE, &size_hint},
    {RD_KAFKA_RESP_ERR_INVALID_TRANSACTION_TIMEOUT},
    {RD_KAFKA_RESP_ERR_INVALID_RECORD, &record_hint},
    {RD_KAFKA_RESP_ERR_INVALID_CONFIG},
    {RD_KAFKA_RESP_ERR_INVALID_PARTITIONS},
    {RD_KAFKA_RESP_ERR_POLICY_VIOLATION},
    {RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION},
    {RD_KAFKA_RESP_ERR_UNSUPPORTED_VERSION},
    {RD_KAFKA_RESP_ERR__UNSUPPORTED_FEATURE},
    {RD_KAFKA_RESP_ERR__INVALID_ARG},
};

bool seam_kafka_fail(const SeamKafka *kafka, rd_kafka_resp_err_t code, GError **error, const char *format, ...) {
    va_list args;
    va_start(args, format);
    g_autofree char *what = g_strdup_vprintf(format, args);
    va_end(args);
    if (code == RD_KAFKA_RESP_ERR__FATAL)
        code = rd_kafka_fatal_error(kafka->handle, NULL, 0);
    bool unreachable = code == kafka->refusal || code == RD_KAFKA_RESP_ERR__TRANSPORT;
    const char *reason = unreachable && kafka->trouble[0] ? kafka->trouble : rd_kafka_err2str(code);
    for (size_t i = 0; i < G_N_ELEMENTS(permanent); i++)
        if (permanent[i].code == code)
            return seam_fail(error, SEAM_ERROR_PERMANENT, permanent[i].hint ? *permanent[i].hint : NULL, "%s: %s", what,
                             reason);
    return seam_fail(error, SEAM_ERROR_TRANSIENT,
                     unreachable ? "Check that the brokers run, and the URL and security.protocol." : NULL, "%s: %s",
                     what, reason);
}

bool seam_kafka_keep_waiting(const SeamKafka *kafka, int64_t since, const char *action, GError **error) {
    if (kafka->refusal)
        return seam_kafka_fail(kafka, kafka->refusal, error, "could not %s", action);
    int patience = kafka->cluster.patience_ms ? kafka->cluster.patience_ms : SEAM_KAFKA_PATIENCE_MS;
    if (g_get_monotonic_time() - since > patience * G_TIME_SPAN_MILLISECOND)
        return seam_kafka_fail(kafka, RD_KAFKA_RESP_ERR__TIMED_OUT, error, "could not %s", action);
    return seam_keep_going(kafka->cluster.stop, error);
}

/* ---- Configuration */

static char *brokers_of(const char *url, GError **error) {
    g_autoptr(GRegex) shape = g_regex_new("^kafka://([][\\w.:-]+(?:,[][\\w.:-]+)*)/?$", G_REGEX_CASELESS, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    if (g_regex_match(shape, url, 0, &match))
        return g_match_info_fetch(match, 1);
    seam_fail(error, SEAM_ERROR_USAGE,
              "Write kafka://host:port or kafka://host:port,host:port. The login goes under \"properties\".",
              "a Kafka URL holds only the brokers' addresses");
    return NULL;
}

static bool set(rd_kafka_conf_t *conf, const char *name, const char *value, GError **error) {
    char reason[512];
    return rd_kafka_conf_set(conf, name, value, reason, sizeof reason) == RD_KAFKA_CONF_OK ||
           seam_fail(error, SEAM_ERROR_USAGE, "The properties are those of librdkafka's CONFIGURATION.md.",
                     "the Kafka property \"%s\" is refused: %s", name, reason);
}

static bool set_properties(rd_kafka_conf_t *conf, const json_t *properties, GError **error) {
    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)properties, name, value) {
        if (g_regex_match_simple("password|secret|key\\.pem|oauthbearer\\.config|jaas", name, 0, 0))
            seam_secret_add(json_string_value(value));
        if (!set(conf, name, json_string_value(value), error))
            return false;
    }
    return true;
}

rd_kafka_conf_t *seam_kafka_configure(const SeamKafkaCluster *cluster, const SeamKafkaSetting *settings,
                                      GError **error) {
    g_autofree char *brokers = brokers_of(cluster->url, error);
    g_autoptr(rd_kafka_conf_t) conf = rd_kafka_conf_new();
    if (!brokers || !set(conf, "bootstrap.servers", brokers, error) || !set(conf, "client.id", "seam", error) ||
        !set(conf, "socket.nagle.disable", "true", error) || !set(conf, "socket.keepalive.enable", "true", error) ||
        !set(conf, "reconnect.backoff.max.ms", "1000", error))
        return NULL;
    for (const SeamKafkaSetting *setting = settings; setting && setting->name; setting++) {
        if (setting->fixed && json_object_get(cluster->properties, setting->name)) {
            seam_fail(error, SEAM_ERROR_USAGE, "Remove it from \"properties\".",
                      "seam sets the Kafka property \"%s\" itself", setting->name);
            return NULL;
        }
        if (!set(conf, setting->name, setting->value, error))
            return NULL;
    }
    return set_properties(conf, cluster->properties, error) ? g_steal_pointer(&conf) : NULL;
}

/* ---- The handle */

/* Failures are reported once, by the call that meets them. The property `debug` asks for the rest. */
static void on_log(const rd_kafka_t *handle, G_GNUC_UNUSED int level, const char *facility, const char *line) {
    const SeamKafka *kafka = rd_kafka_opaque(handle);
    if (json_object_get(kafka->cluster.properties, "debug"))
        seam_log_info("librdkafka %s: %s", facility, line);
}

static void on_error(G_GNUC_UNUSED rd_kafka_t *handle, int code, const char *reason, void *opaque) {
    SeamKafka *kafka = opaque;
    if (code == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN || kafka->refusal)
        return;
    g_strlcpy(kafka->trouble, reason, sizeof kafka->trouble);
    if (code == RD_KAFKA_RESP_ERR__AUTHENTICATION || code == RD_KAFKA_RESP_ERR__SSL)
        kafka->refusal = code;
}

/* One refused message takes the others of its transaction with it; it is the one to name. */
static void on_delivery(G_GNUC_UNUSED rd_kafka_t *handle, const rd_kafka_message_t *message, void *opaque) {
    SeamKafka *kafka = opaque;
    bool follows = kafka->lost == RD_KAFKA_RESP_ERR__PURGE_QUEUE || kafka->lost == RD_KAFKA_RESP_ERR__PURGE_INFLIGHT;
    if (!message->err)
        kafka->delivered_offset = message->offset;
    if (message->err && (!kafka->lost || follows)) {
        kafka->lost = message->err;
        kafka->lost_tag = GPOINTER_TO_INT(message->_private);
    }
}

static bool reach(SeamKafka *kafka, GError **error) {
    int64_t since = g_get_monotonic_time();
    for (int wait = SEAM_KAFKA_SLICE_MS; seam_keep_going(kafka->cluster.stop, error);
         wait = MIN(wait * 2, LONGEST_TRY_MS)) {
        const rd_kafka_metadata_t *metadata = NULL;
        if (!rd_kafka_metadata(kafka->handle, false, NULL, &metadata, wait)) {
            rd_kafka_metadata_destroy(metadata);
            return true;
        }
        rd_kafka_poll(kafka->handle, 0);
        if (kafka->refusal || g_get_monotonic_time() - since > CONNECT_MS * G_TIME_SPAN_MILLISECOND)
            return seam_kafka_fail(kafka, kafka->refusal ? kafka->refusal : RD_KAFKA_RESP_ERR__TRANSPORT, error,
                                   "could not connect to Kafka");
    }
    return false;
}

SeamKafka *seam_kafka_connect(const SeamKafkaCluster *cluster, rd_kafka_type_t type, rd_kafka_conf_t *conf,
                              GError **error) {
    if (!conf)
        return NULL;
    g_autoptr(SeamKafka) kafka = g_new0(SeamKafka, 1);
    kafka->cluster = *cluster;
    rd_kafka_conf_set_opaque(conf, kafka);
    rd_kafka_conf_set_log_cb(conf, on_log);
    rd_kafka_conf_set_error_cb(conf, on_error);
    if (type == RD_KAFKA_PRODUCER)
        rd_kafka_conf_set_dr_msg_cb(conf, on_delivery);
    char reason[512];
    kafka->handle = rd_kafka_new(type, conf, reason, sizeof reason);
    if (!kafka->handle) {
        rd_kafka_conf_destroy(conf);
        seam_fail(error, SEAM_ERROR_USAGE, "Check the settings under \"properties\".",
                  "could not set up the Kafka client: %s", reason);
        return NULL;
    }
    return reach(kafka, error) ? g_steal_pointer(&kafka) : NULL;
}

void seam_kafka_close(SeamKafka *kafka) {
    /* A courtesy to consumers: the next producer of this id, or the timeout, would abort it too. */
    if (kafka->in_transaction)
        rd_kafka_error_destroy(rd_kafka_abort_transaction(kafka->handle, ABORT_MS));
    if (kafka->handle)
        rd_kafka_destroy(kafka->handle);
    g_free(kafka);
}
