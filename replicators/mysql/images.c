#include "replicators/mysql/images.h"

#include "replicators/mysql/json.h"

enum { PARTIAL_JSON = 1 };

static bool has_bit(const uint8_t *bits, size_t index) {
    return bits[index / 8] >> index % 8 & 1;
}

/* A bit per JSON column of the table, set where the image holds differences; or NULL. */
static const uint8_t *read_partial_bits(SeamMysqlImages *images) {
    size_t count = 0;
    for (size_t i = 0; i < images->map->column_count; i++)
        count += images->map->columns[i].field.type.family == SEAM_MYSQL_JSON;
    return seam_mysql_read_packed(&images->reader) & PARTIAL_JSON ? seam_reader_take(&images->reader, (count + 7) / 8)
                                                                  : NULL;
}

static void print_json(SeamMysqlImages *images, const SeamValue *patched, SeamValue *value) {
    if (patched && patched->kind != SEAM_VALUE_SET) {
        images->lost_json = true;
        value->kind = SEAM_VALUE_UNCHANGED;
        return;
    }
    images->scratch->size = 0;
    images->reader.failed |= !(patched ? seam_mysql_json_patch(patched->bytes, value->bytes, images->scratch)
                                       : seam_mysql_json_print(value->bytes, images->scratch));
    value->bytes = seam_arena_copy(images->arena, seam_buffer_bytes(images->scratch));
}

void seam_mysql_image_read(SeamMysqlImages *images, const SeamValue *before, SeamValue *values) {
    const SeamMysqlTableMap *map = images->map;
    const uint8_t *present = images->rows->present[before != NULL];
    const uint8_t *partial = before && images->rows->partial_json ? read_partial_bits(images) : NULL;
    size_t count = 0;
    for (size_t i = 0; i < map->column_count; i++)
        count += has_bit(present, i);
    const uint8_t *nulls = seam_reader_take(&images->reader, (count + 7) / 8);
    for (size_t i = 0, logged = 0, documents = 0; nulls && i < map->column_count; i++) {
        const SeamMysqlField *field = &map->columns[i].field;
        bool is_json = field->type.family == SEAM_MYSQL_JSON;
        documents += is_json;
        if (!has_bit(present, i))
            values[i] = before ? before[i] : (SeamValue){SEAM_VALUE_UNCHANGED};
        else if (has_bit(nulls, logged++))
            values[i].kind = SEAM_VALUE_NULL;
        else {
            seam_mysql_value_read(field, &images->reader, images->arena, &values[i]);
            if (is_json)
                print_json(images, before && partial && has_bit(partial, documents - 1) ? &before[i] : NULL,
                           &values[i]);
        }
    }
}
