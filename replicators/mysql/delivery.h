/* Turns the events of committed transactions into what the engine is told. */
#pragma once

#include "capture/events.h"
#include "replicators/mysql/source.h"
#include "replicators/mysql/table_map.h"

typedef struct {
    SeamMysqlSource *source;
    SeamCapture *capture;
    uint64_t transactions; /* counts them */
    SeamArena event_arena, row_arena;
    SeamBuffer json;

    GHashTable *layouts; /* table id to what rows.c has made of its map */

    GHashTable *edges; /* parent's name to the foreign keys that point at it, as of: */
    uint64_t edges_generation, edges_listings;

    GHashTable *temporary; /* the temporary tables of sessions that log statements */
} SeamMysqlDelivery;

/* rows.c */
GHashTable *seam_mysql_layouts_new(void);
bool seam_mysql_deliver_map(SeamMysqlDelivery *delivery, const SeamMysqlEvent *event, GError **error);
bool seam_mysql_deliver_rows(SeamMysqlDelivery *delivery, const SeamMysqlEvent *event, GError **error);
/* Makes the field give values of the column's type, and says whether it can. */
bool seam_mysql_field_adapt(SeamMysqlField *field, const SeamColumn *column);

/* statements.c */
bool seam_mysql_deliver_statement(SeamMysqlDelivery *delivery, const SeamMysqlEvent *event, GError **error);
bool seam_mysql_reconcile(SeamMysqlDelivery *delivery, const SeamTable *known, const SeamTable *found, GError **error);

/* Reads the named columns of the followed table again; with none, only which rows exist. */
bool seam_mysql_repair(SeamCapture *capture, const SeamTable *table, char *const *columns, GError **error);
