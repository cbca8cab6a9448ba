/* The rows of a row event. Each image is a bit per logged column that is NULL, then the other logged
 * columns' values. */
#pragma once

#include "replicators/mysql/table_map.h"

typedef struct {
    const SeamMysqlTableMap *map; /* bound */
    const SeamMysqlRows *rows;
    SeamReader reader;
    SeamArena *arena; /* values borrow from it, or from the reader */
    SeamBuffer *scratch;
    bool lost_json; /* differences were logged without the document that they apply to */
} SeamMysqlImages;

/* Fills one value per column of the map; what was not logged is UNCHANGED. `before` is an update's first image while
 * its second is read, and otherwise NULL. Bad input sets `reader.failed`. */
void seam_mysql_image_read(SeamMysqlImages *images, const SeamValue *before, SeamValue *values);
