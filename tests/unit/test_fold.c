/* The fold against a model: however changes are cut into batches, the rows and their versions come out the same. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "apply/fold.h"
#include "stream/row.h"

enum { KEYS = 6, COLUMNS = 3, CHANGES = 60, SEEDS = 300 };

typedef struct {
    bool exists, live;
    int64_t values[COLUMNS];
} Row;

typedef struct {
    int64_t sequence;
    SeamOp op;
    int64_t values[COLUMNS];
} Version;

typedef struct {
    Row rows[KEYS];
    Version versions[KEYS][CHANGES];
    int version_count[KEYS];
} Store;

static SeamTable *new_table(SeamType key_type) {
    SeamTable *table = seam_table_new("test", "public", "t");
    for (int i = 0; i < COLUMNS; i++)
        seam_table_add_column(table, "c", i ? SEAM_TYPE_INT64 : key_type)->id = i + 1;
    seam_table_add_key(table, 0);
    return table;
}

static SeamValue integer(int64_t number) {
    return (SeamValue){.kind = SEAM_VALUE_SET, .integer = number};
}

static void decode(const SeamTable *table, SeamBytes encoded, SeamValue *values) {
    SeamReader reader = seam_reader_of(encoded.data, encoded.size);
    seam_row_decode(&reader, table, values);
    assert_false(reader.failed);
}

static void add_version(Store *store, int64_t key, int64_t sequence, SeamOp op, const int64_t *values) {
    Version *version = &store->versions[key][store->version_count[key]++];
    *version = (Version){sequence, op};
    memcpy(version->values, values, sizeof version->values);
}

/* What a destination does with a fold: gaps are filled from the rows as they were before it. */
static void apply(Store *store, const SeamTable *table, SeamFold *fold) {
    Row before[KEYS];
    memcpy(before, store->rows, sizeof before);
    size_t count;
    const SeamFoldEntry *rows = seam_fold_finish(fold, &count);
    for (size_t i = 0; i < count; i++) {
        const SeamVersion *chain[CHANGES];
        int length = 0;
        for (const SeamVersion *version = &rows[i].row->last; version; version = version->previous)
            chain[length++] = version;
        while (length-- > 0) {
            const SeamVersion *version = chain[length];
            SeamValue values[COLUMNS], base[COLUMNS];
            decode(table, version->row, values);
            decode(table, version->moved_from ? *version->moved_from : version->row, base);
            Row *row = &store->rows[values[0].integer];
            assert_int_equal(rows[i].row->was_absent, !before[values[0].integer].live);
            *row = (Row){true, version->op != SEAM_OP_DELETE};
            for (int column = 0; column < COLUMNS; column++) {
                bool gap = values[column].kind == SEAM_VALUE_UNCHANGED;
                assert_true(!gap ||
                            (version->has_gaps && (version->key_only || seam_fold_column_has_gaps(fold, column))));
                row->values[column] = gap ? before[base[0].integer].values[column] : values[column].integer;
            }
            add_version(store, values[0].integer, version->transaction->sequence, version->op, row->values);
        }
    }
}

/* Makes one valid change to the model, and gives it to the fold as a log would: with some values left out. */
static void change(Store *model, bool *touched, GRand *random, const SeamTable *table, SeamFold *fold,
                   const SeamTransaction *transaction) {
    int key = g_rand_int_range(random, 0, KEYS), other = g_rand_int_range(random, 0, KEYS);
    Row *row = &model->rows[key];
    SeamValue before[COLUMNS] = {integer(key), {SEAM_VALUE_UNCHANGED}, {SEAM_VALUE_UNCHANGED}}, after[COLUMNS];
    SeamChange made = {table, row->live ? SEAM_OP_UPDATE : SEAM_OP_INSERT, NULL, after};
    touched[key] = true;
    if (row->live && g_rand_int_range(random, 0, 4) == 0) {
        row->live = false;
        seam_fold_add(fold, transaction, &(SeamChange){table, SEAM_OP_DELETE, before});
        return;
    }
    Row next = {true, true, {key}};
    for (int column = 1; column < COLUMNS; column++) {
        bool kept = row->live && g_rand_boolean(random);
        next.values[column] = kept ? row->values[column] : g_rand_int(random);
        after[column] = kept ? (SeamValue){SEAM_VALUE_UNCHANGED} : integer(next.values[column]);
    }
    if (row->live && !model->rows[other].live) {
        row->live = false;
        touched[other] = true;
        next.values[0] = other;
        made.before = before;
    }
    after[0] = integer(next.values[0]);
    model->rows[next.values[0]] = next;
    seam_fold_add(fold, transaction, &made);
}

static void run_seed(guint32 seed, bool keep_versions) {
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    g_autoptr(SeamTable) table = new_table(SEAM_TYPE_INT64);
    g_autofree Store *model = g_new0(Store, 1);
    g_autofree Store *store = g_new0(Store, 1);
    g_autoptr(SeamFold) fold = seam_fold_new(table, keep_versions, false);
    for (int64_t sequence = 1, changes = 0; changes < CHANGES - 4; sequence++) {
        bool touched[KEYS] = {0}, was_live[KEYS];
        for (int key = 0; key < KEYS; key++)
            was_live[key] = model->rows[key].live;
        for (int left = g_rand_int_range(random, 1, 5); left > 0; left--, changes++)
            change(model, touched, random, table, fold, &(SeamTransaction){sequence, sequence});
        for (int key = 0; key < KEYS; key++) {
            SeamOp written = was_live[key] ? SEAM_OP_UPDATE : SEAM_OP_INSERT;
            if (touched[key])
                add_version(model, key, sequence, model->rows[key].live ? written : SEAM_OP_DELETE,
                            model->rows[key].values);
        }
        if (g_rand_int_range(random, 0, (int)(seed % 12) + 1) == 0) {
            apply(store, table, fold);
            seam_fold_free(fold);
            fold = seam_fold_new(table, keep_versions, false);
        }
    }
    apply(store, table, fold);
    for (int key = 0; key < KEYS; key++) {
        const Row *want = &model->rows[key], *got = &store->rows[key];
        if (want->exists != got->exists || want->live != got->live ||
            memcmp(want->values, got->values, sizeof got->values) != 0)
            fail_msg("seed %u: key %d differs", seed, key);
        if (keep_versions)
            assert_int_equal(store->version_count[key], model->version_count[key]);
        for (int i = 0; keep_versions && i < model->version_count[key]; i++) {
            const Version *wanted = &model->versions[key][i], *found = &store->versions[key][i];
            if (wanted->sequence != found->sequence || wanted->op != found->op ||
                memcmp(wanted->values, found->values, sizeof found->values) != 0)
                fail_msg("seed %u: version %d of key %d differs", seed, i, key);
        }
    }
}

static void test_batch_cuts_do_not_show(G_GNUC_UNUSED void **state) {
    for (guint32 seed = 0; seed < SEEDS; seed++) {
        run_seed(seed, false);
        run_seed(seed, true);
    }
}

static void test_keys_that_differ_in_spelling(G_GNUC_UNUSED void **state) {
    g_autoptr(SeamTable) table = new_table(SEAM_TYPE_NUMERIC);
    SeamValue before[COLUMNS] = {{SEAM_VALUE_SET, .bytes = seam_bytes_of("1.0")}};
    SeamValue after[COLUMNS] = {{SEAM_VALUE_SET, .bytes = seam_bytes_of("1.00")}};
    for (int by_value = 0; by_value <= 1; by_value++) {
        g_autoptr(SeamFold) fold = seam_fold_new(table, false, by_value);
        seam_fold_add(fold, &(SeamTransaction){1}, &(SeamChange){table, SEAM_OP_UPDATE, before, after});
        size_t count;
        const SeamFoldEntry *rows = seam_fold_finish(fold, &count);
        assert_int_equal(count, by_value ? 1 : 2);
        assert_int_equal(rows[0].row->last.op, by_value ? SEAM_OP_UPDATE : SEAM_OP_DELETE);
    }
}

static void test_many_keys_stay_apart(G_GNUC_UNUSED void **state) {
    enum { MANY = 50000 };
    g_autoptr(SeamTable) table = new_table(SEAM_TYPE_INT64);
    g_autoptr(SeamFold) fold = seam_fold_new(table, false, false);
    for (int i = 0; i < 2 * MANY; i++)
        seam_fold_add(fold, &(SeamTransaction){1},
                      &(SeamChange){table, SEAM_OP_UPDATE, NULL, (SeamValue[COLUMNS]){integer(i % MANY), integer(i)}});
    size_t count;
    const SeamFoldEntry *rows = seam_fold_finish(fold, &count);
    assert_int_equal(count, MANY);
    for (size_t i = 0; i < count; i++) {
        SeamValue values[COLUMNS];
        decode(table, rows[i].row->last.row, values);
        assert_int_equal(values[1].integer, i + MANY);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_batch_cuts_do_not_show),
        cmocka_unit_test(test_keys_that_differ_in_spelling),
        cmocka_unit_test(test_many_keys_stay_apart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
