#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <unistd.h>

#include "stream/folder.h"

typedef struct {
    char *folder;
    SeamStream *stream;
    SeamStreamWriter *writer;
    SeamStreamSummary *summary; /* as the writer was opened */
    SeamTable *table;
    GRand *random;
    GError *error;
} Fixture;

static void close_stream(Fixture *f) {
    g_clear_pointer(&f->writer, seam_stream_writer_free);
    g_clear_pointer(&f->summary, seam_stream_summary_free);
    g_clear_pointer(&f->stream, seam_stream_free);
    g_clear_error(&f->error);
}

static bool reopen(Fixture *f) {
    close_stream(f);
    f->stream = seam_stream_open(f->folder, NULL);
    f->writer = seam_stream_writer_open(f->stream, &f->summary, &f->error);
    return f->writer != NULL;
}

static void append(Fixture *f, SeamRecord record) {
    assert_true(seam_stream_append(f->writer, &record, NULL));
}

static void define_next_version(Fixture *f) {
    SeamTable *next = seam_table_copy(f->table);
    next->version++;
    seam_table_unref(f->table);
    f->table = next;
    append(f, (SeamRecord){SEAM_RECORD_TABLE, next});
}

/* The filler does not compress. */
static void insert(Fixture *f, int64_t id, size_t filler_words) {
    g_autofree uint32_t *filler = g_new(uint32_t, filler_words);
    for (size_t i = 0; i < filler_words; i++)
        filler[i] = g_rand_int(f->random);
    SeamValue row[] = {{SEAM_VALUE_SET, .integer = id}, {SEAM_VALUE_SET, .bytes = {(char *)filler, filler_words * 4}}};
    append(f, (SeamRecord){SEAM_RECORD_CHANGE, f->table, .change = {f->table, SEAM_OP_INSERT, .after = row}});
}

static void mark(Fixture *f, const char *resume) {
    assert_true(seam_stream_commit(f->writer, seam_bytes_of(resume), 5, 6, NULL));
}

static int64_t commit(Fixture *f, const char *resume) {
    mark(f, resume);
    assert_true(seam_stream_sync(f->writer, NULL));
    return seam_stream_head(f->stream);
}

static void note(Fixture *f, const char *name, int number) {
    g_autoptr(json_t) value = number ? json_integer(number) : NULL;
    assert_true(seam_stream_note(f->writer, name, value, NULL));
}

static char *write_chunk(Fixture *f, int rows) {
    g_autoptr(SeamChunkWriter) chunk = seam_chunk_writer_new(f->stream, f->table, 1, NULL);
    for (int i = 0; i < rows; i++)
        assert_true(seam_chunk_append(chunk, (SeamValue[]){{SEAM_VALUE_SET, .integer = i}, {SEAM_VALUE_NULL}}, NULL));
    return seam_chunk_finish(chunk, NULL);
}

static int count_files(Fixture *f, const char *prefix) {
    g_autoptr(GDir) folder = g_dir_open(f->folder, 0, NULL);
    int count = 0;
    for (const char *name = g_dir_read_name(folder); name; name = g_dir_read_name(folder))
        count += g_str_has_prefix(name, prefix);
    return count;
}

static int set_up(void **state) {
    Fixture *f = *state = g_new0(Fixture, 1);
    f->folder = g_dir_make_tmp("seam-stream-XXXXXX", NULL);
    f->random = g_rand_new_with_seed(4);
    f->table = seam_table_new("test", "public", "items");
    f->table->id = 1;
    seam_table_add_column(f->table, "id", SEAM_TYPE_INT64)->id = 1;
    seam_table_add_column(f->table, "filler", SEAM_TYPE_BYTES)->id = 2;
    assert_true(reopen(f));
    assert_string_equal(f->summary->resume, "");
    define_next_version(f);
    commit(f, "start");
    return 0;
}

static int tear_down(void **state) {
    Fixture *f = *state;
    close_stream(f);
    g_autoptr(GDir) folder = g_dir_open(f->folder, 0, NULL);
    for (const char *name = g_dir_read_name(folder); name; name = g_dir_read_name(folder)) {
        g_autofree char *path = g_build_filename(f->folder, name, NULL);
        unlink(path);
    }
    rmdir(f->folder);
    g_free(f->folder);
    g_rand_free(f->random);
    seam_table_unref(f->table);
    g_free(f);
    return 0;
}

/* One word per record, as another process would see them. NULL, with the fixture's error set, on failure. */
static char *story(Fixture *f, int64_t from) {
    g_autoptr(SeamStream) stream = seam_stream_open(f->folder, NULL);
    g_autoptr(SeamStreamReader) reader = seam_stream_reader_new(stream);
    g_autoptr(GString) words = g_string_new("");
    const SeamRecord *record = NULL;
    g_clear_error(&f->error);
    if (!seam_stream_seek(reader, from, &f->error))
        return NULL;
    while (seam_stream_next(reader, &record, &f->error) && record) {
        if (record->kind == SEAM_RECORD_COMMIT)
            g_string_append_printf(words, "[%.*s] ", (int)record->resume.size, record->resume.data);
        else if (record->kind == SEAM_RECORD_CHANGE)
            g_string_append_printf(words, "%d@%d ", (int)record->change.after[0].integer, record->table->version);
        else
            g_string_append_printf(words, "%s@%d ", record->kind == SEAM_RECORD_TABLE ? "table" : "copy",
                                   record->table->version);
    }
    return f->error ? NULL : g_strchomp(g_strdup(words->str));
}

static void assert_story(Fixture *f, int64_t from, const char *expected) {
    g_autofree char *found = story(f, from);
    assert_string_equal(f->error ? f->error->message : found, expected);
}

static void assert_error(const Fixture *f, const char *part) {
    if (!f->error || !strstr(f->error->message, part))
        fail_msg("expected \"%s\", got \"%s\"", part, f->error ? f->error->message : "no error");
}

static void overwrite(const char *path, const char *contents, size_t size) {
    assert_true(g_file_set_contents_full(path, contents, (gssize)size, G_FILE_SET_CONTENTS_NONE, 0600, NULL));
    assert_int_equal(truncate(path, (off_t)size), 0);
}

static void test_readers_see_only_synced_commits(void **state) {
    Fixture *f = *state;
    insert(f, 1, 0);
    mark(f, "a");
    insert(f, 2, 0);
    mark(f, "b");
    insert(f, 3, 0);
    assert_story(f, 0, "table@1 [start]");
    assert_true(seam_stream_sync(f->writer, NULL));
    assert_story(f, 0, "table@1 [start] 1@1 2@1 [b]");
    int64_t middle = seam_stream_head(f->stream);
    int64_t end = commit(f, "c");
    assert_story(f, middle, "3@1 [c]");
    assert_int_equal(commit(f, "c"), end);
    commit(f, "d");
    assert_story(f, end, "[d]");
    assert_null(story(f, middle + 1));
}

static void test_a_reader_follows_into_new_segments(void **state) {
    Fixture *f = *state;
    g_autoptr(SeamStreamReader) reader = seam_stream_reader_new(f->stream);
    assert_true(seam_stream_seek(reader, seam_stream_head(f->stream), NULL));
    for (int id = 1; id < 4; id++) {
        const SeamRecord *record = NULL;
        assert_true(seam_stream_next(reader, &record, NULL) && !record);
        define_next_version(f);
        insert(f, id, 0);
        int64_t head = commit(f, "a");
        for (int i = 0; i < 3; i++)
            assert_true(seam_stream_next(reader, &record, NULL) && record);
        assert_int_equal(seam_stream_next_offset(reader), head);
    }
}

static void test_rolling_inside_a_transaction(void **state) {
    Fixture *f = *state;
    note(f, "kept", 1);
    note(f, "removed", 1);
    insert(f, 1, 0);
    note(f, "removed", 0);
    define_next_version(f);
    insert(f, 2, 0);
    int64_t head = commit(f, "a");
    note(f, "kept", 2);
    define_next_version(f);
    insert(f, 3, 300000);
    assert_int_equal(count_files(f, "0"), 4);

    assert_true(reopen(f));
    assert_int_equal(count_files(f, "0"), 3);
    assert_int_equal(f->summary->offset, head);
    assert_int_equal(f->summary->sequence, 5);
    assert_int_equal(json_object_size(f->summary->notes), 1);
    assert_int_equal(seam_json_integer(f->summary->notes, "kept"), 1);
    seam_table_unref(f->table);
    f->table = seam_table_ref(g_hash_table_lookup(f->summary->tables, GINT_TO_POINTER(1)));
    insert(f, 4, 0);
    commit(f, "b");
    assert_int_equal(count_files(f, "0"), 3);
    assert_story(f, 0, "table@1 [start] 1@1 table@2 2@2 [a] 4@2 [b]");
}

static void test_a_large_transaction_shares_no_block(void **state) {
    Fixture *f = *state;
    int64_t start = seam_stream_head(f->stream);
    insert(f, 1, 0);
    mark(f, "a");
    insert(f, 2, 4500000);
    assert_true(seam_stream_sync(f->writer, NULL));
    assert_story(f, start, "1@1 [a]");
    insert(f, 3, 0);
    commit(f, "b");
    assert_int_equal(count_files(f, "0"), 3);
    assert_story(f, start, "1@1 [a] 2@1 3@1 [b]");
}

static void test_many_definitions_cost_one_segment(void **state) {
    Fixture *f = *state;
    g_autoptr(GPtrArray) tables = seam_tables_new();
    for (int id = 2; id < 1000; id++) {
        SeamTable *table = seam_table_copy(f->table);
        table->id = id;
        g_ptr_array_add(tables, table);
        append(f, (SeamRecord){SEAM_RECORD_TABLE, table});
    }
    for (guint i = 0; i < tables->len; i++)
        append(f, (SeamRecord){SEAM_RECORD_COPY_BEGIN, tables->pdata[i], .copy = &(SeamCopy){i, (int)i + 2}});
    commit(f, "a");
    assert_int_equal(count_files(f, "0"), 2);
    g_autoptr(SeamStreamSummary) summary = seam_stream_summarize(f->stream, NULL);
    assert_int_equal(g_hash_table_size(summary->tables), 999);
}

static void test_a_tail_torn_at_every_length(void **state) {
    Fixture *f = *state;
    g_autofree char *segment = seam_segment_path(f->stream, seam_stream_head(f->stream));
    g_autofree char *head_path = seam_stream_path(f->stream, "head");
    g_autofree char *head = NULL;
    g_autofree char *whole = NULL;
    size_t head_size = 0;
    size_t size = 0;
    insert(f, 1, 0);
    int64_t first = commit(f, "a");
    assert_true(g_file_get_contents(head_path, &head, &head_size, NULL));
    insert(f, 2, 0);
    int64_t second = commit(f, "b");
    insert(f, 3, 0);
    int64_t third = commit(f, "c");
    assert_true(g_file_get_contents(segment, &whole, &size, NULL));
    for (int64_t end = first - 1; end <= third; end++) {
        overwrite(segment, whole, size - (third - end));
        overwrite(head_path, head, head_size);
        assert_int_equal(reopen(f), end >= first);
        if (end < first) {
            assert_error(f, "ends before the last commit");
            continue;
        }
        assert_int_equal(f->summary->offset, end == third ? third : end >= second ? second : first);
        commit(f, "next");
        assert_story(f, f->summary->offset, "[next]");
    }
    unlink(head_path);
    assert_true(reopen(f));
    assert_story(f, first, "2@1 [b] 3@1 [c] [next]");
}

static void test_a_changed_byte_is_reported_or_harmless(void **state) {
    Fixture *f = *state;
    int64_t base = seam_stream_head(f->stream);
    g_autofree char *segment = seam_segment_path(f->stream, base);
    insert(f, 1, 3);
    commit(f, "a");
    insert(f, 2, 3);
    commit(f, "b");
    g_autofree char *bytes = NULL;
    size_t size = 0;
    assert_true(g_file_get_contents(segment, &bytes, &size, NULL));
    for (size_t i = 0; i<size; i += i> 500 && i + 250 < size ? 50 : 1) { /* strides through the schema */
        char kept = bytes[i];
        bytes[i] = (char)(kept ^ 1 << i % 8);
        overwrite(segment, bytes, size);
        bytes[i] = kept;
        g_autofree char *found = story(f, base);
        if (found) {
            assert_string_equal(found, "1@1 [a] 2@1 [b]");
        } else {
            assert_error(f, segment);
            assert_false(reopen(f));
        }
    }
    char *format = memmem(bytes, size, "seam.format", strlen("seam.format"));
    format[strlen("seam.format") + 1] = '9';
    overwrite(segment, bytes, size);
    assert_false(reopen(f));
    assert_error(f, "has format 9, but this seam reads only up to format 1");
}

static void test_chunks(void **state) {
    Fixture *f = *state;
    g_autofree char *name = write_chunk(f, 100000);
    seam_chunk_writer_free(seam_chunk_writer_new(f->stream, f->table, 1, NULL));
    assert_int_equal(count_files(f, "copy-"), 1);
    bool gone = true;
    g_autoptr(SeamStreamReader) reader = seam_stream_reader_new_chunk(f->stream, name, &gone, NULL);
    const SeamRecord *record = NULL;
    int rows = 0;
    int64_t last_block = 0;
    for (; seam_stream_next(reader, &record, NULL) && record; rows++) {
        assert_int_equal(record->change.op, SEAM_OP_COPY);
        assert_int_equal(record->change.after[0].integer, rows);
        last_block = seam_stream_next_offset(reader) - seam_stream_block_offset(reader);
    }
    assert_int_equal(rows, 100000);

    g_autofree char *path = seam_stream_path(f->stream, name);
    g_autofree char *bytes = NULL;
    size_t size = 0;
    assert_true(g_file_get_contents(path, &bytes, &size, NULL));
    overwrite(path, bytes, size - last_block);
    assert_null(seam_stream_reader_new_chunk(f->stream, name, &gone, &f->error));
    assert_error(f, "not as long as it was written");
    assert_false(gone);
    assert_null(seam_stream_reader_new_chunk(f->stream, "copy-none.avro", &gone, NULL));
    assert_true(gone);
}

static SeamStreamUsage trim(Fixture *f, SeamRetention retention) {
    SeamStreamUsage usage;
    assert_true(seam_stream_trim(f->writer, &retention, &usage, NULL));
    return usage;
}

static void test_retention(void **state) {
    Fixture *f = *state;
    int64_t named[2];
    for (int i = 0; i < 2; i++) {
        g_autofree char *name = write_chunk(f, 10);
        append(f, (SeamRecord){SEAM_RECORD_COPY_CHUNK, f->table, .chunk = {1, name, 10}});
        named[i] = commit(f, "a");
    }
    note(f, "kept", 1);
    define_next_version(f);
    insert(f, 1, 0);
    int64_t head = commit(f, "b");
    g_free(write_chunk(f, 10));
    assert_true(trim(f, (SeamRetention){0}).unstaged_bytes > 0);
    assert_int_equal(count_files(f, "copy-"), 3);
    assert_true(reopen(f));
    assert_int_equal(count_files(f, "copy-"), 2);
    trim(f, (SeamRetention){head, head, 3600, INT64_MAX});
    assert_int_equal(count_files(f, "copy-") + count_files(f, "0"), 2 + 3);

    trim(f, (SeamRetention){0, named[0], 3600, 1});
    assert_int_equal(count_files(f, "copy-"), 1);
    assert_int_equal(count_files(f, "0"), 3);
    assert_int_equal(trim(f, (SeamRetention){INT64_MAX, INT64_MAX, 0, INT64_MAX}).unstaged_bytes, 0);
    assert_int_equal(count_files(f, "copy-"), 0);
    assert_int_equal(count_files(f, "0"), 1);
    int64_t start = 0;
    assert_true(seam_stream_start(f->stream, &start, NULL));
    assert_int_equal(start, head);
    assert_null(story(f, 0));
    assert_error(f, "does not hold offset 0");
    trim(f, (SeamRetention){INT64_MAX, INT64_MAX, 0, 0});
    assert_story(f, start, "[b]");
    assert_true(reopen(f));
    assert_int_equal(seam_json_integer(f->summary->notes, "kept"), 1);
    assert_int_equal(g_hash_table_size(f->summary->tables), 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(test_readers_see_only_synced_commits, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_a_reader_follows_into_new_segments, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_rolling_inside_a_transaction, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_a_large_transaction_shares_no_block, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_many_definitions_cost_one_segment, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_a_tail_torn_at_every_length, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_a_changed_byte_is_reported_or_harmless, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_chunks, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_retention, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
