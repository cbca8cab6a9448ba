/* The event that describes a table to the row events after it. */
#pragma once

#include "replicators/mysql/event.h"
#include "replicators/mysql/values.h"

typedef struct {
    SeamMysqlField field; /* a text's length is in bytes, and its labels are as stored, until the map is bound */
    char *name;
    unsigned collation;
    bool nullable;
} SeamMysqlMapColumn;

typedef struct {
    char *schema, *name;
    SeamMysqlMapColumn *columns;
    size_t column_count;
    GArray *key;          /* int indexes into `columns` */
    const char *obstacle; /* why its rows cannot be read, or NULL */
    SeamBytes body;       /* a copy of the event's body */
    SeamArena arena;      /* converted labels */
} SeamMysqlTableMap;

/* NULL if the event is corrupt. */
SeamMysqlTableMap *seam_mysql_table_map_parse(const SeamMysqlEvent *event, bool is_mariadb);
/* Finds the character sets, which makes the fields ready for reading rows. */
bool seam_mysql_table_map_bind(SeamMysqlTableMap *map, SeamMysqlCharsets *charsets, GError **error);
void seam_mysql_table_map_free(SeamMysqlTableMap *map);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SeamMysqlTableMap, seam_mysql_table_map_free)

/* An index into `columns`, or -1. */
int seam_mysql_table_map_find(const SeamMysqlTableMap *map, const char *name);
