#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "samples.h"

static void test_texts(G_GNUC_UNUSED void **state) {
    static const char same[] = "";
    static const struct {
        SeamType type;
        const char *text, *canonical;
        int spelled;
    } cases[] = {
        {SEAM_TYPE_BOOL, "t", "true"},
        {SEAM_TYPE_BOOL, "0", "false"},
        {SEAM_TYPE_BOOL, "yes", NULL},
        {SEAM_TYPE_INT16, "-32768", same},
        {SEAM_TYPE_INT16, "32768", NULL},
        {SEAM_TYPE_INT32, "", NULL},
        {SEAM_TYPE_INT32, "1.0", NULL},
        {SEAM_TYPE_INT64, "-9223372036854775808", same},
        {SEAM_TYPE_INT64, "9223372036854775808", NULL},
        {SEAM_TYPE_INT64, "18446744073709551617", NULL},
        {SEAM_TYPE_FLOAT32, "0.1", same},
        {SEAM_TYPE_FLOAT32, "1000000", "1e+06"},
        {SEAM_TYPE_FLOAT32, "16777217", "1.6777216e+07"},
        {SEAM_TYPE_FLOAT32, "3.4028235e+38", same},
        {SEAM_TYPE_FLOAT32, "1e-45", same},
        {SEAM_TYPE_FLOAT32, "1e39", NULL},
        {SEAM_TYPE_FLOAT64, "-0", same},
        {SEAM_TYPE_FLOAT64, "0.0001", same},
        {SEAM_TYPE_FLOAT64, "0.00001", "1e-05"},
        {SEAM_TYPE_FLOAT64, "0.30000000000000004", same},
        {SEAM_TYPE_FLOAT64, "1e14", "100000000000000"},
        {SEAM_TYPE_FLOAT64, "1e15", "1e+15"},
        {SEAM_TYPE_FLOAT64, "1e23", "9.999999999999999e+22"},
        {SEAM_TYPE_FLOAT64, "5.684341886080802e-14", same},
        {SEAM_TYPE_FLOAT64, "5e-324", same},
        {SEAM_TYPE_FLOAT64, "-Infinity", same},
        {SEAM_TYPE_FLOAT64, "NaN", same},
        {SEAM_TYPE_FLOAT64, "1e", NULL},
        {SEAM_TYPE_DECIMAL, "-0.5", "-0.5000000"},
        {SEAM_TYPE_DECIMAL, "007.10000000000", "7.1000000"},
        {SEAM_TYPE_DECIMAL, "-9999999999999999999999999999999.9999999", same},
        {SEAM_TYPE_DECIMAL, "10000000000000000000000000000000", NULL},
        {SEAM_TYPE_DECIMAL, "0.00000001", NULL},
        {SEAM_TYPE_DECIMAL, "NaN", same, true},
        {SEAM_TYPE_NUMERIC, "-1.50", same},
        {SEAM_TYPE_NUMERIC, "-Infinity", same},
        {SEAM_TYPE_NUMERIC, "1e5", NULL},
        {SEAM_TYPE_BYTES, "\\x00FF", "\\x00ff"},
        {SEAM_TYPE_BYTES, "\\x0", NULL},
        {SEAM_TYPE_DATE, "2000-02-29", same},
        {SEAM_TYPE_DATE, "1900-02-29", NULL},
        {SEAM_TYPE_DATE, "0000-01-01", NULL},
        {SEAM_TYPE_DATE, "0001-01-01", same},
        {SEAM_TYPE_DATE, "9999-12-31", same},
        {SEAM_TYPE_DATE, "0001-02-29 BC", same, true},
        {SEAM_TYPE_DATE, "5874897-12-31", same, true},
        {SEAM_TYPE_DATE, "-infinity", same, true},
        {SEAM_TYPE_TIME, "23:59:59.120", "23:59:59.12"},
        {SEAM_TYPE_TIME, "24:00:00", same, true},
        {SEAM_TYPE_TIME, "24:00:01", NULL},
        {SEAM_TYPE_TIMESTAMP, "1969-12-31T23:59:59.999999", "1969-12-31 23:59:59.999999"},
        {SEAM_TYPE_TIMESTAMP, "294276-12-31 23:59:59.999999", same, true},
        {SEAM_TYPE_TIMESTAMPTZ, "2024-03-01 01:00:00+05:30", "2024-02-29 19:30:00+00"},
        {SEAM_TYPE_TIMESTAMPTZ, "2024-03-01T01:00:00Z", "2024-03-01 01:00:00+00"},
        {SEAM_TYPE_TIMESTAMPTZ, "0001-01-01 00:00:00+01", "0001-12-31 23:00:00+00 BC", true},
        {SEAM_TYPE_TIMESTAMPTZ, "2024-03-01 01:00:00", NULL},
        {SEAM_TYPE_INTERVAL, "00:00:00", same},
        {SEAM_TYPE_INTERVAL, "14 mons", "1 year 2 mons"},
        {SEAM_TYPE_INTERVAL, "-1 years -2 mons +3 days -04:05:06.7", same},
        {SEAM_TYPE_INTERVAL, "-1 days +838:59:59", same},
        {SEAM_TYPE_INTERVAL, "-infinity", same},
        {SEAM_TYPE_UUID, "A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"},
        {SEAM_TYPE_UUID, "a0eebc99", NULL},
    };
    g_autoptr(SeamTable) table = sample_table(1, "all");
    g_auto(SeamArena) arena = {0};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        const SeamColumn *column = &table->columns[cases[i].type];
        SeamValue value;
        bool parsed = seam_value_parse(column, seam_bytes_of(cases[i].text), &arena, &value);
        g_autofree char *text = parsed ? seam_value_text(column, &value) : NULL;
        if (g_strcmp0(text, cases[i].canonical == same ? cases[i].text : cases[i].canonical) != 0 ||
            (parsed && (value.kind == SEAM_VALUE_SPELLED) != cases[i].spelled))
            fail_msg("%s \"%s\": got %s", column->name, cases[i].text, text ? text : "a refusal");
    }
}

static void test_text_round_trips(G_GNUC_UNUSED void **state) {
    g_autoptr(SeamTable) table = sample_table(1, "all");
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_auto(SeamArena) arena = {0};
    for (int i = 0; i < 5000 * SAMPLE_COLUMNS; i++) {
        const SeamColumn *column = &table->columns[i % SAMPLE_COLUMNS];
        SeamValue value = sample_value(random, column->type, &arena);
        g_autofree char *text = seam_value_text(column, &value);
        SeamValue back;
        if (!seam_value_parse(column, seam_bytes_of(text), &arena, &back) ||
            !seam_value_identical(column->type, &value, &back))
            fail_msg("%s \"%s\" does not come back", column->name, text);
    }
}

static void test_calendar_agrees_with_glib(G_GNUC_UNUSED void **state) {
    for (int64_t days = SEAM_FIRST_DAY; days <= SEAM_LAST_DAY; days += 11) {
        int64_t year = 0;
        int month = 0;
        int day = 0;
        seam_date_from_days(days, &year, &month, &day);
        GDate date = {0};
        g_date_set_dmy(&date, day, month, year);
        assert_int_equal(g_date_get_julian(&date), days - SEAM_FIRST_DAY + 1);
        assert_int_equal(seam_days_from_date(year, month, day), days);
    }
}

static void test_widening(G_GNUC_UNUSED void **state) {
    static const struct {
        struct {
            SeamType type;
            int precision, scale;
        } from, to;
        bool widens;
    } cases[] = {
        {{SEAM_TYPE_INT16}, {SEAM_TYPE_INT64}, true},
        {{SEAM_TYPE_INT64}, {SEAM_TYPE_INT32}, false},
        {{SEAM_TYPE_INT32}, {SEAM_TYPE_DECIMAL, 12, 2}, true},
        {{SEAM_TYPE_INT32}, {SEAM_TYPE_DECIMAL, 11, 2}, false},
        {{SEAM_TYPE_INT32}, {SEAM_TYPE_FLOAT32}, false},
        {{SEAM_TYPE_DECIMAL, 10, 2}, {SEAM_TYPE_DECIMAL, 10, 3}, false},
        {{SEAM_TYPE_DECIMAL, 10, 2}, {SEAM_TYPE_NUMERIC}, true},
        {{SEAM_TYPE_NUMERIC}, {SEAM_TYPE_NUMERIC, 100, 50}, false},
        {{SEAM_TYPE_FLOAT32}, {SEAM_TYPE_FLOAT64}, true},
        {{SEAM_TYPE_TEXT, 5}, {SEAM_TYPE_TEXT}, true},
        {{SEAM_TYPE_TEXT}, {SEAM_TYPE_TEXT, 5}, false},
        {{SEAM_TYPE_TIMESTAMP, 0, 6}, {SEAM_TYPE_TIMESTAMP, 0, 3}, false},
        {{SEAM_TYPE_TIMESTAMP, 0, 6}, {SEAM_TYPE_TIMESTAMPTZ, 0, 6}, false},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        SeamColumn from = {.type = cases[i].from.type, cases[i].from.precision, cases[i].from.scale};
        SeamColumn to = {.type = cases[i].to.type, cases[i].to.precision, cases[i].to.scale};
        if (seam_column_widens(&from, &to) != cases[i].widens)
            fail_msg("case %zu: %s to %s", i, seam_type_name(from.type), seam_type_name(to.type));
    }
}

static void test_definitions_survive_json_and_copying(G_GNUC_UNUSED void **state) {
    g_autoptr(json_t) json = json_loads(
        "{\"id\":3,\"version\":2,\"schema\":\"s\",\"name\":\"t\",\"dialect\":\"d\",\"key\":[1],\"mode\":\"merge\","
        "\"columns\":[{\"id\":1,\"name\":\"a\",\"type\":\"decimal\",\"precision\":5,\"scale\":2,\"fill\":\"1.00\"},"
        "{\"id\":4,\"name\":\"b\",\"type\":\"text\",\"native\":\"n\",\"required\":true,\"hashed\":true,\"notes\":[1]}],"
        "\"references\":[{\"columns\":[\"a\"],\"parent_name\":\"p\",\"parent_columns\":[\"b\"],"
        "\"on_delete\":\"set_null\"}],\"history\":true,\"soft_deletes\":true,\"blocked\":[2],\"origin\":\"o\","
        "\"obstacle\":\"x\",\"remedy\":\"r\",\"notes\":{\"n\":1}}",
        0, NULL);
    g_autoptr(SeamTable) table = seam_table_from_json(json, NULL);
    g_autoptr(SeamTable) copy = seam_table_copy(table);
    g_autoptr(json_t) again = seam_table_to_json(copy);
    assert_true(json_equal(json, again));
    seam_table_remove_column(copy, 0);
    assert_true(seam_table_is_key(copy, 0));
    seam_table_remove_column(copy, 0);
    assert_int_equal(copy->key_count, 0);
    json_array_append_new(json_object_get(json, "key"), json_integer(2));
    assert_null(seam_table_from_json(json, NULL));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_texts),
        cmocka_unit_test(test_text_round_trips),
        cmocka_unit_test(test_calendar_agrees_with_glib),
        cmocka_unit_test(test_widening),
        cmocka_unit_test(test_definitions_survive_json_and_copying),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
