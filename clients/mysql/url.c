#include "clients/mysql/url.h"

#include <string.h>

enum { DEFAULT_PORT = 3306 };

static const char form_hint[] =
    "Write it as mysql://user:password@host:3306/database, with special characters percent-encoded.";
static const char *const tls_names[] = {"disabled", "allowed", "preferred", "required", "verify_ca", "verify_identity"};

static bool is_this_machine(const SeamMysqlUrl *url) {
    return url->socket || g_str_equal(url->host, "localhost") || g_str_equal(url->host, "::1") ||
           (g_hostname_is_ip_address(url->host) && g_str_has_prefix(url->host, "127."));
}

static bool choose_tls(SeamMysqlUrl *url, const char *mode, GError **error) {
    if (!mode) {
        url->tls = is_this_machine(url) && !url->ca ? SEAM_MYSQL_TLS_ALLOWED : SEAM_MYSQL_TLS_VERIFY_IDENTITY;
        return true;
    }
    size_t index = 0;
    while (index < G_N_ELEMENTS(tls_names) && g_ascii_strcasecmp(mode, tls_names[index]) != 0)
        index++;
    if (index == G_N_ELEMENTS(tls_names))
        return seam_fail(error, SEAM_ERROR_USAGE,
                         "Use verify_identity, verify_ca, required, preferred, allowed or disabled.",
                         "unknown ssl-mode \"%s\"", mode);
    url->tls = (SeamMysqlTls)index;
    if (url->tls == SEAM_MYSQL_TLS_VERIFY_CA && !url->ca)
        return seam_fail(error, SEAM_ERROR_USAGE, "Add ssl-ca=FILE to the URL.",
                         "ssl-mode \"verify_ca\" needs the authority's certificate");
    return true;
}

static char **path_parameter(SeamMysqlUrl *url, const char *name) {
    const struct {
        const char *name;
        char **path;
    } paths[] = {
        {"ssl-ca", &url->ca}, {"ssl-cert", &url->certificate}, {"ssl-key", &url->key}, {"socket", &url->socket}};
    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++)
        if (g_str_equal(name, paths[i].name))
            return paths[i].path;
    return NULL;
}

static bool read_parameters(SeamMysqlUrl *url, const char *query, const char *folder, GError **error) {
    g_autoptr(GHashTable) parameters = g_uri_parse_params(query ? query : "", -1, "&", G_URI_PARAMS_NONE, NULL);
    if (!parameters)
        return seam_fail(error, SEAM_ERROR_USAGE, "Write them as ?name=value&name=value.",
                         "the MySQL URL's parameters are malformed");
    g_autofree char *base = g_canonicalize_filename(folder ? folder : ".", NULL);
    GHashTableIter iterator;
    void *name = NULL;
    void *value = NULL;
    g_hash_table_iter_init(&iterator, parameters);
    while (g_hash_table_iter_next(&iterator, &name, &value)) {
        char **path = path_parameter(url, name);
        if (path)
            *path = g_canonicalize_filename(value, base);
        else if (!g_str_equal(name, "ssl-mode"))
            return seam_fail(error, SEAM_ERROR_USAGE,
                             "The parameters are ssl-mode, ssl-ca, ssl-cert, ssl-key and socket.",
                             "unknown parameter \"%s\" in the MySQL URL", (char *)name);
    }
    return choose_tls(url, g_hash_table_lookup(parameters, "ssl-mode"), error);
}

bool seam_mysql_url_parse(const char *text, const char *folder, bool needs_database, SeamMysqlUrl *url,
                          GError **error) {
    *url = (SeamMysqlUrl){0};
    /* GLib's own message may quote the password. */
    g_autoptr(GUri) uri = g_uri_parse(text, G_URI_FLAGS_HAS_PASSWORD | G_URI_FLAGS_ENCODED_QUERY, NULL);
    if (!uri || !g_uri_get_host(uri) || g_uri_get_fragment(uri))
        return seam_fail(error, SEAM_ERROR_USAGE, form_hint, "the MySQL URL is malformed");
    bool has_database = strlen(g_uri_get_path(uri)) > 1;
    if (needs_database && !has_database)
        return seam_fail(error, SEAM_ERROR_USAGE, form_hint, "the MySQL URL names no database");
    url->host = g_strdup(*g_uri_get_host(uri) ? g_uri_get_host(uri) : "localhost");
    url->port = g_uri_get_port(uri) > 0 ? g_uri_get_port(uri) : DEFAULT_PORT;
    url->user = g_strdup(g_uri_get_user(uri) ? g_uri_get_user(uri) : g_get_user_name());
    url->password = g_strdup(g_uri_get_password(uri) ? g_uri_get_password(uri) : "");
    url->database = has_database ? g_strdup(g_uri_get_path(uri) + 1) : NULL;
    return read_parameters(url, g_uri_get_query(uri), folder, error);
}

void seam_mysql_url_clear(SeamMysqlUrl *url) {
    char *owned[] = {url->host,   url->user, url->password,    url->database,
                     url->socket, url->ca,   url->certificate, url->key};
    for (size_t i = 0; i < G_N_ELEMENTS(owned); i++)
        g_free(owned[i]);
    *url = (SeamMysqlUrl){0};
}
