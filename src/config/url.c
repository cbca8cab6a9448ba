#include "config/url.h"

#include <string.h>

#include "base/log.h"

static bool find_user_password(const char *url, SeamSpan *span) {
    const char *authority = strstr(url, "://");
    if (!authority)
        return false;
    authority += 3;
    const char *slash = strchrnul(authority, '/');
    const char *colon = memchr(authority, ':', (size_t)(slash - authority));
    /* An "@" in the path counts too: then the password may have a slash in it. */
    const char *at = colon ? memrchr(colon, '@', (size_t)(strchrnul(slash, '?') - colon)) : NULL;
    if (at)
        *span = (SeamSpan){(size_t)(colon + 1 - url), (size_t)(at - url)};
    return at != NULL;
}

bool seam_url_next_password(const char *url, SeamSpan *span) {
    static const char parameter[] = "password=";
    if (span->end == 0 && find_user_password(url, span))
        return true;
    const char *found = strcasestr(url + span->end, parameter);
    if (!found)
        return false;
    span->start = (size_t)(found - url) + strlen(parameter);
    span->end = span->start + strcspn(url + span->start, "&");
    return true;
}

char *seam_url_encode_password(const char *password) {
    g_autofree char *decoded = g_uri_unescape_string(password, NULL);
    return g_uri_escape_string(password, decoded ? "%" : NULL, false);
}

char *seam_url_accept(const char *url, GError **error) {
    g_autoptr(GString) accepted = g_string_new(NULL);
    size_t copied = 0;
    for (SeamSpan span = {0}; seam_url_next_password(url, &span); copied = span.end) {
        g_autofree char *password = g_strndup(url + span.start, span.end - span.start);
        if (url[span.end] == '@' && strchr(password, '/')) {
            seam_fail(error, SEAM_ERROR_USAGE, "Write \"/\" in a password as %2F, and \"@\" in a path as %40.",
                      "it is unclear where the URL's password ends");
            return NULL;
        }
        g_autofree char *encoded = seam_url_encode_password(password);
        g_autofree char *decoded = g_uri_unescape_string(encoded, NULL);
        seam_secret_add(password);
        seam_secret_add(encoded);
        seam_secret_add(decoded);
        g_string_append_len(accepted, url + copied, (gssize)(span.start - copied));
        g_string_append(accepted, encoded);
    }
    g_string_append(accepted, url + copied);
    return g_string_free(g_steal_pointer(&accepted), false);
}
