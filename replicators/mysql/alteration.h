/* A table's next definition, and what that means for the rows that the mirror already holds. Nothing is
 * reported here. */
#pragma once

#include "replicators/mysql/source.h"
#include "replicators/mysql/statement.h"

typedef struct {
    SeamTable *next;
    json_t *renames;   /* an object from old column names to new ones */
    GPtrArray *unread; /* names of the columns whose values are not known */
    bool removes_rows;
    char *doubt; /* why the whole table is in doubt, or NULL */
} SeamMysqlAlteration;

/* By an ALTER TABLE, leaving the table's name aside. */
SeamMysqlAlteration seam_mysql_alteration_by_statement(SeamMysqlSource *source, const SeamTable *table,
                                                       const SeamMysqlStatement *statement, const char *time_zone);
/* By what the catalog shows, where the log has said nothing. */
SeamMysqlAlteration seam_mysql_alteration_by_catalog(const SeamTable *known, const SeamTable *found);
void seam_mysql_alteration_clear(SeamMysqlAlteration *alteration);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SeamMysqlAlteration, seam_mysql_alteration_clear)
