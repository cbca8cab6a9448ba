/* A table's foreign keys, kept in its notes where the server does not log what they do. Each is an object of `name`,
 * `columns`, `schema`, `table`, `parent_columns`, `on_delete` and `on_update`. The table's `references` follow from
 * them. */
#pragma once

#include "replicators/mysql/lexer.h"
#include "replicators/mysql/types.h"

/* Reads a table constraint; NULL if it is no foreign key. A parent without a schema is in `schema`. */
json_t *seam_mysql_foreign_key_parse(SeamMysqlLexer *lexer, const char *schema);

/* Names the key, if need be, as the server does. */
void seam_mysql_foreign_key_add(SeamTable *table, const json_t *key);
void seam_mysql_foreign_key_drop(SeamTable *table, const char *name);

/* Follows a table that was `before` and is `after`, under another name or with columns renamed, through the keys of
 * `table` that point at it. Returns whether there were any. */
bool seam_mysql_foreign_keys_follow_parent(SeamTable *table, const SeamMysqlName *before, const SeamMysqlName *after,
                                           const json_t *renames);
/* `renames` is an object from old column names to new ones. */
void seam_mysql_foreign_keys_follow_columns(SeamTable *table, const json_t *renames);

bool seam_mysql_reference_equal(const SeamReference *a, const SeamReference *b);
