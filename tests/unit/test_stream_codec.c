#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <avro.h>

#include "samples.h"
#include "stream/codec.h"
#include "stream/schema.h"

typedef struct {
    SeamTable *table;
    SeamDefinitions *definitions;
    SeamDecoder *decoder;
    avro_schema_t schema;
    avro_value_iface_t *class;
    avro_value_t datum;
} Codec;

static int set_up(void **state) {
    static const char *const odd_names[] = {"a b", "a_b", "a-b", "1st", "\xc3\xa9\"", "a_b_1"};
    Codec *codec = *state = g_new0(Codec, 1);
    codec->table = sample_table(1, "9 \"odd\".name");
    for (size_t i = 0; i < G_N_ELEMENTS(odd_names); i++) {
        g_free(codec->table->columns[i].name);
        codec->table->columns[i].name = g_strdup(odd_names[i]);
    }
    codec->definitions = seam_definitions_new();
    codec->decoder = seam_decoder_new(codec->definitions);
    seam_decoder_add_table(codec->decoder, codec->table);
    g_autoptr(GPtrArray) tables = seam_tables_new();
    g_ptr_array_add(tables, seam_table_ref(codec->table));
    g_ptr_array_add(tables, sample_table(2, "9__odd__name"));
    g_autofree char *schema = seam_stream_schema(tables);
    if (avro_schema_from_json_length(schema, strlen(schema), &codec->schema) != 0)
        fail_msg("%s", avro_strerror());
    codec->class = avro_generic_class_from_schema(codec->schema);
    return avro_generic_value_new(codec->class, &codec->datum);
}

static int tear_down(void **state) {
    Codec *codec = *state;
    avro_value_decref(&codec->datum);
    avro_value_iface_decref(codec->class);
    avro_schema_decref(codec->schema);
    seam_decoder_free(codec->decoder);
    seam_definitions_free(codec->definitions);
    seam_table_unref(codec->table);
    g_free(codec);
    return 0;
}

static avro_value_t branch_of(const avro_value_t *value) {
    avro_value_t branch;
    int failure = avro_value_get_current_branch(value, &branch);
    g_assert(failure == 0);
    return branch;
}

/* avro-c must read the bytes, and write the very same ones again. Gives the chosen branch. */
static avro_value_t through_avro(Codec *codec, const SeamBuffer *bytes) {
    avro_reader_t reader = avro_reader_memory(bytes->data, (int64_t)bytes->size);
    assert_int_equal(avro_value_read(reader, &codec->datum), 0);
    avro_reader_free(reader);
    g_autofree char *again = g_malloc(bytes->size);
    avro_writer_t writer = avro_writer_memory(again, (int64_t)bytes->size);
    assert_int_equal(avro_value_write(writer, &codec->datum), 0);
    assert_int_equal(avro_writer_tell(writer), bytes->size);
    avro_writer_free(writer);
    assert_memory_equal(again, bytes->data, bytes->size);
    return branch_of(&codec->datum);
}

static avro_value_t branch_of_field(const avro_value_t *record, size_t index) {
    avro_value_t field;
    int failure = avro_value_get_by_index(record, index, &field, NULL);
    g_assert(failure == 0);
    return branch_of(&field);
}

static void assert_avro_sees(const avro_value_t *seen, const SeamValue *value) {
    int32_t narrow = 0;
    int64_t wide = 0;
    double real = 0;
    avro_type_t type = avro_value_get_type(seen);
    assert_int_equal(type == AVRO_NULL, value->kind == SEAM_VALUE_NULL);
    if (type == AVRO_INT32 && avro_value_get_int(seen, &narrow) == 0)
        assert_int_equal(narrow, value->integer);
    if (type == AVRO_INT64 && avro_value_get_long(seen, &wide) == 0)
        assert_int_equal(wide, value->integer);
    if (type == AVRO_DOUBLE && avro_value_get_double(seen, &real) == 0)
        assert_true(real == value->real || isnan(value->real));
}

static void test_rows_agree_with_avro_c(void **state) {
    Codec *codec = *state;
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    g_auto(SeamArena) arena = {0};
    for (int i = 0; i < 3000; i++) {
        g_auto(SeamBuffer) bytes = {0};
        SeamValue row[SAMPLE_COLUMNS];
        sample_row(random, row, &arena);
        seam_change_encode(&bytes, 0, &(SeamChange){codec->table, SEAM_OP_UPDATE, i % 2 ? row : NULL, row});
        avro_value_t change = through_avro(codec, &bytes);
        avro_value_t after = branch_of_field(&change, 2);
        SeamReader reader = seam_reader_of(bytes.data, bytes.size);
        const SeamEntry *entry = seam_decoder_next(codec->decoder, &reader);
        assert_int_equal(seam_reader_left(&reader), 0);
        assert_int_equal(entry->record.change.before != NULL, i % 2);
        for (int type = 0; type < SAMPLE_COLUMNS; type++) {
            avro_value_t seen = branch_of_field(&after, type);
            assert_avro_sees(&seen, &row[type]);
            assert_true(seam_value_identical(type, &row[type], &entry->record.change.after[type]));
        }
    }
}

/* Cut short it must be refused; with any byte changed it must be read or refused within bounds. */
static void assert_survives_damage(Codec *codec, const SeamBuffer *bytes) {
    for (size_t size = 1; size < bytes->size; size++) {
        g_autofree char *cut = g_memdup2(bytes->data, size);
        SeamReader reader = seam_reader_of(cut, size);
        assert_null(seam_decoder_next(codec->decoder, &reader));
        g_autofree char *changed = g_memdup2(bytes->data, bytes->size);
        changed[size] = (char)(size * 151);
        reader = seam_reader_of(changed, bytes->size);
        bool refused = !seam_decoder_next(codec->decoder, &reader);
        assert_int_equal(refused, reader.failed);
    }
}

static void test_damaged_rows(void **state) {
    Codec *codec = *state;
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    g_auto(SeamArena) arena = {0};
    for (int i = 0; i < 100; i++) {
        g_auto(SeamBuffer) bytes = {0};
        SeamValue row[SAMPLE_COLUMNS];
        sample_row(random, row, &arena);
        seam_change_encode(&bytes, 0, &(SeamChange){codec->table, SEAM_OP_INSERT, .after = row});
        assert_survives_damage(codec, &bytes);
    }
}

static void test_control_records_fit_the_schema(void **state) {
    Codec *codec = *state;
    const SeamTable *table = codec->table;
    const char *const values[] = {"1", "x"};
    const char *const new_values[] = {NULL, "y"};
    SeamCopy copy = {7, 1, (char *[]){"warehouse", NULL}, .all_rows = true, .cursor = 2, .since = "5"};
    const struct {
        const char *name;
        SeamEntry entry;
    } cases[] = {
        {"Transaction", {{SEAM_RECORD_TRANSACTION, .transaction = {1, 2, {"0/1", 3}, {"9", 1}}}}},
        {"Commit", {{SEAM_RECORD_COMMIT, .resume = {"0/2", 3}}, .sequence = 1, .time = 2}},
        {"Table", {{SEAM_RECORD_TABLE, table}}},
        {"Predicate", {{SEAM_RECORD_PREDICATE, table, .predicate = {1, .deletes = true}}}},
        {"Predicate", {{SEAM_RECORD_PREDICATE, table, .predicate = {1, 2, (int[]){2, 9}, values, false, new_values}}}},
        {"CopyBegin", {{SEAM_RECORD_COPY_BEGIN, table, .copy = &copy}}},
        {"CopyChunk", {{SEAM_RECORD_COPY_CHUNK, table, .chunk = {7, "copy-7", 100}}, .offset = 300}},
        {"CopyEnd", {{SEAM_RECORD_COPY_END, table, .ended_copy = 7}}},
        {"Note", {.note = "n", .note_value = "1"}},
        {"Note", {.note = "n"}},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_auto(SeamBuffer) bytes = {0};
        g_auto(SeamBuffer) again = {0};
        seam_entry_encode(&bytes, &cases[i].entry);
        avro_value_t branch = through_avro(codec, &bytes);
        assert_string_equal(avro_schema_name(avro_value_get_schema(&branch)), cases[i].name);
        SeamReader reader = seam_reader_of(bytes.data, bytes.size);
        seam_entry_encode(&again, seam_decoder_next(codec->decoder, &reader));
        assert_true(seam_bytes_equal(seam_buffer_bytes(&bytes), seam_buffer_bytes(&again)));
        assert_survives_damage(codec, &bytes);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_rows_agree_with_avro_c),
        cmocka_unit_test(test_damaged_rows),
        cmocka_unit_test(test_control_records_fit_the_schema),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
