/* mysql://user:password@host:port/database?ssl-mode=verify_identity&ssl-ca=ca.pem */
#pragma once

#include "base/error.h"

typedef enum {
    SEAM_MYSQL_TLS_DISABLED,
    SEAM_MYSQL_TLS_ALLOWED, /* only if the server insists: the default within this machine */
    SEAM_MYSQL_TLS_PREFERRED,
    SEAM_MYSQL_TLS_REQUIRED,
    SEAM_MYSQL_TLS_VERIFY_CA,
    SEAM_MYSQL_TLS_VERIFY_IDENTITY, /* the default for other hosts, and wherever ssl-ca is given */
} SeamMysqlTls;

typedef struct {
    char *host, *user, *password, *database;
    int port;
    char *socket, *ca, *certificate, *key; /* paths, or NULL */
    SeamMysqlTls tls;
} SeamMysqlUrl;

/* Relative paths start at `folder`, which may be NULL. Errors are of class USAGE. Clear `url` also after a failure. */
bool seam_mysql_url_parse(const char *text, const char *folder, bool needs_database, SeamMysqlUrl *url, GError **error);
void seam_mysql_url_clear(SeamMysqlUrl *url);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SeamMysqlUrl, seam_mysql_url_clear)
