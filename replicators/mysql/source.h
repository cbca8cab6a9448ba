/* MySQL and MariaDB as a source: the connection, and the operations that the files of this folder provide. */
#pragma once

#include "capture/source.h"
#include "replicators/mysql/definition.h"
#include "replicators/mysql/position.h"
#include "replicators/mysql/values.h"

typedef struct {
    SeamSource base;
    const SeamEndpoint *endpoint;
    const char *owner;
    SeamMysql *connection; /* gives text as it is stored */
    SeamMysqlCharsets *charsets;
    json_t *settings;   /* the server's variables that matter, as text */
    char *database;     /* as the server spells it */
    const char *server; /* this very server's identity */
    bool folds_names, has_gtids, logs_cascades;

    GHashTable *defaults;   /* digest to canonical text, for the defaults seen in the catalog and in DDL */
    GPtrArray *children;    /* the tables with references at the last listing, also those that are not followed */
    uint64_t listings;      /* how often `children` has been replaced */
    uint64_t statements;    /* how much DDL the log has shown */
    char *catalog_digest;   /* kept until: */
    int64_t digest_expires; /* on the monotonic clock */
} SeamMysqlSource;

static inline SeamMysqlSource *seam_mysql_source_of(SeamSource *source) {
    return (SeamMysqlSource *)source;
}

/* "" if the server has no such variable. */
const char *seam_mysql_setting(const SeamMysqlSource *source, const char *name);
bool seam_mysql_setting_is(const SeamMysqlSource *source, const char *name, const char *value);
/* `schema`.`name` */
void seam_mysql_quote_table(GString *sql, const char *schema, const char *name);

/* catalog.c */
bool seam_mysql_is_among(const GPtrArray *tables, const char *schema, const char *name);
GPtrArray *seam_mysql_list_tables(SeamSource *base, GError **error);
char *seam_mysql_catalog_stamp(SeamSource *base, GError **error);
/* Notes the column's default, and gives its text as seam_mysql_column_default() does. */
bool seam_mysql_note_default(SeamMysqlSource *source, SeamColumn *column, const SeamMysqlDefinition *definition,
                             const char *time_zone, char **text);

/* check.c */
bool seam_mysql_check(SeamSource *base, const GPtrArray *copied, const GPtrArray *logged, SeamFindings *findings,
                      GError **error);

/* copy.c */
void seam_mysql_put_value(GString *sql, const SeamColumn *column, const SeamValue *value);
bool seam_mysql_split(SeamSource *base, const SeamSelection *selection, int64_t rows, char **upto, GError **error);
bool seam_mysql_read(SeamSource *base, const SeamSelection *selection, SeamRowFunc each, void *context, GError **error);

/* cursor.c */
bool seam_mysql_bound_cursor(SeamSource *base, const SeamTable *table, const SeamColumn *cursor, json_t **memory,
                             char **since, GError **error);

/* visibility.c */
bool seam_mysql_mark(SeamSource *base, bool with_position, SeamMark *mark, GError **error);
bool seam_mysql_settle(SeamSource *base, const SeamTable *table, const char *resume, GError **error);
/* The row of SHOW MASTER STATUS. */
MYSQL_RES *seam_mysql_log_status(SeamMysqlSource *source, GError **error);
/* The end of the log, as file and offset. */
bool seam_mysql_log_end(SeamMysqlSource *source, SeamMysqlPosition *position, GError **error);
/* The GTIDs that an SQL expression gives. */
SeamMysqlGtids *seam_mysql_ask_gtids(SeamMysqlSource *source, const char *expression, GError **error);
/* Every transaction that the server has had. */
SeamMysqlGtids *seam_mysql_executed(SeamMysqlSource *source, GError **error);
