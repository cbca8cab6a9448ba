/* Gathers events into transactions, and keeps back rows that may yet be undone: by ROLLBACK, by ROLLBACK TO, or by XA
 * ROLLBACK long after they were logged. */
#pragma once

#include "replicators/mysql/event.h"
#include "replicators/mysql/spool.h"

typedef struct {
    SeamMysqlGtid gtid; /* of the open transaction, or the last */
    bool is_open;
    bool released; /* some of its events have been handed on */
    SeamMysqlSpool *held;
    GArray *savepoints;
    GHashTable *prepared; /* XA id to SeamMysqlSpool */
    SeamArena arena;
} SeamMysqlAssembler;

/* What the caller does after an event, in this order. */
typedef struct {
    const char *loss; /* takes note that the log cannot be trusted here, for this reason */
    char *missing_xa; /* finds what this XA transaction prepared, puts it in `held`, and frees the id */
    bool statement;   /* applies the event itself; statements are not held, as a rollback need not undo them */
    bool release;     /* applies the held events, until the spool is empty */
    bool ends;        /* commits */
} SeamMysqlStep;

SeamMysqlAssembler *seam_mysql_assembler_new(void);
void seam_mysql_assembler_free(SeamMysqlAssembler *assembler);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SeamMysqlAssembler, seam_mysql_assembler_free)

/* Fails on an event that is corrupt, or unknown and not marked as harmless. */
bool seam_mysql_assemble(SeamMysqlAssembler *assembler, const SeamMysqlEvent *event, SeamMysqlStep *step,
                         GError **error);
/* Makes what was prepared under this id the held events, if it is known. */
bool seam_mysql_assembler_resume(SeamMysqlAssembler *assembler, const char *xa);
