#include "sinks/kafka/schema_registry.h"

#include <curl/curl.h>

enum { OK = 200, UNAUTHORIZED = 401, FORBIDDEN = 403, TIMED_OUT = 408, CONFLICT = 409, TOO_MANY = 429, BROKEN = 500 };
enum { PATIENCE_SECONDS = 30, LONGEST_ANSWER = 1 << 20 };

typedef struct curl_slist Headers;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CURL, curl_easy_cleanup)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Headers, curl_slist_free_all)

static size_t receive(char *data, G_GNUC_UNUSED size_t one, size_t size, void *context) {
    GString *answer = context;
    g_string_append_len(answer, data, (gssize)size);
    return answer->len > LONGEST_ANSWER ? 0 : size;
}

static int look_at_stop(void *stop, G_GNUC_UNUSED curl_off_t to_receive, G_GNUC_UNUSED curl_off_t received,
                        G_GNUC_UNUSED curl_off_t to_send, G_GNUC_UNUSED curl_off_t sent) {
    return seam_stopped(stop);
}

static void fail_status(long status, const char *message, GError **error) {
    const char *hint = "Check the URL under \"schema_registry\".";
    if (status == CONFLICT)
        hint =
            "A column has changed its type in a way that the subject's compatibility forbids. Prepare the consumers, "
            "then set that compatibility to NONE until the table has caught up.";
    else if (status == UNAUTHORIZED || status == FORBIDDEN)
        hint = "Give the login in the URL: https://user:password@host.";
    bool passes = status >= BROKEN || status == TIMED_OUT || status == TOO_MANY;
    seam_fail(error, passes ? SEAM_ERROR_TRANSIENT : SEAM_ERROR_PERMANENT, passes ? NULL : hint,
              "the schema registry answered %ld: %.300s", status, message ? message : "no reason given");
}

/* A POST if there is a body. */
static json_t *ask(const char *url, const char *path, const char *body, const SeamStop *stop, GError **error) {
    g_autofree char *address = g_strconcat(url, g_str_has_suffix(url, "/") ? "" : "/", path, NULL);
    g_autoptr(GString) answer = g_string_new(NULL);
    g_autoptr(Headers) headers = curl_slist_append(NULL, "Content-Type: application/vnd.schemaregistry.v1+json");
    g_autoptr(CURL) curl = curl_easy_init();
    curl_easy_setopt(curl, CURLOPT_URL, address);
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT, (long)PATIENCE_SECONDS);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, receive);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, answer);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, look_at_stop);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, stop);
    if (body)
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body);
    CURLcode code = curl_easy_perform(curl);
    if (code) {
        seam_fail(error, SEAM_ERROR_TRANSIENT, "Check that it runs, and the URL under \"schema_registry\".",
                  "could not reach the schema registry: %s", curl_easy_strerror(code));
        return NULL;
    }
    long status = 0;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    g_autoptr(json_t) json = json_loadb(answer->str, answer->len, 0, NULL);
    if (status == OK && json)
        return g_steal_pointer(&json);
    fail_status(status, json ? seam_json_string(json, "message") : "not JSON", error);
    return NULL;
}

bool seam_schema_registry_add(const char *url, const char *subject, const json_t *schema, const SeamStop *stop,
                              uint32_t *id, GError **error) {
    g_autofree char *text = json_dumps(schema, JSON_COMPACT);
    g_autoptr(json_t) request = json_pack("{s:s}", "schema", text);
    g_autofree char *body = json_dumps(request, JSON_COMPACT);
    g_autofree char *path = g_strdup_printf("subjects/%s/versions", subject);
    g_autoptr(json_t) answer = ask(url, path, body, stop, error);
    *id = (uint32_t)seam_json_integer(answer, "id");
    if (json_is_integer(json_object_get(answer, "id")))
        return true;
    if (answer)
        fail_status(OK, "no id", error);
    g_prefix_error(error, "could not register \"%s\": ", subject);
    return false;
}

bool seam_schema_registry_check(const char *url, const SeamStop *stop, GError **error) {
    g_autoptr(json_t) answer = ask(url, "config", NULL, stop, error);
    return answer != NULL;
}
