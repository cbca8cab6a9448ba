/* Debezium's encodings at their edges, and the Kafka client's configuration. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/log.h"
#include "clients/kafka/client.h"
#include "model/text.h"
#include "sinks/kafka/envelope.h"

typedef struct {
    SeamColumn column;
    const char *text; /* NULL: UNCHANGED */
    const char *json; /* NULL: the encoding cannot hold it */
    int altered;
} Case;

static const Case cases[] = {
    {{.type = SEAM_TYPE_DECIMAL, .precision = 5}, "127", "\"fw==\""},
    {{.type = SEAM_TYPE_DECIMAL, .precision = 5}, "128", "\"AIA=\""},
    {{.type = SEAM_TYPE_DECIMAL, .precision = 5}, "-128", "\"gA==\""},
    {{.type = SEAM_TYPE_DECIMAL, .precision = 5}, "NaN", NULL, 1},
    {{.type = SEAM_TYPE_NUMERIC, .precision = 50}, "-129", "\"/38=\""},
    {{.type = SEAM_TYPE_NUMERIC, .precision = 50}, "18446744073709551616", "\"AQAAAAAAAAAA\""},
    {{.type = SEAM_TYPE_NUMERIC}, "0", "{\"scale\":0,\"value\":\"AA==\"}"},
    {{.type = SEAM_TYPE_NUMERIC}, "-Infinity", NULL, 1},
    {{.type = SEAM_TYPE_DECIMAL, .precision = 20, .native = "bigint unsigned"}, "18446744073709551615", "-1", 1},
    {{.type = SEAM_TYPE_FLOAT64}, "2", "2.0"},
    {{.type = SEAM_TYPE_TEXT}, "\x1f\t\"", "\"\\u001F\\t\\\"\""},
    {{.type = SEAM_TYPE_DATE}, "0001-12-31 BC", "-719163"},
    {{.type = SEAM_TYPE_TIME, .scale = 6}, "24:00:00", "86400000000"},
    {{.type = SEAM_TYPE_TIMESTAMP, .scale = 3}, "10000-01-01 00:00:00.5", "253402300800500"},
    {{.type = SEAM_TYPE_TIMESTAMP, .scale = 6}, "294276-12-31 00:00:00", NULL, 1},
    {{.type = SEAM_TYPE_TIMESTAMPTZ}, "10000-01-01 00:00:00+00", "\"+10000-01-01T00:00:00Z\""},
    {{.type = SEAM_TYPE_INTERVAL}, "178000000 years", NULL, 1},
    {{.type = SEAM_TYPE_OTHER, .native = "integer[]"}, "[0:1][1:1]={{1},{NULL}}", "[1,null]", 1},
    {{.type = SEAM_TYPE_OTHER, .native = "numeric(4,1)[]"}, "{NaN,0.1}", "[null,\"AQ==\"]", 1},
    {{.type = SEAM_TYPE_OTHER, .native = "bytea[]"}, "{\"\\\\xff\"}", "[\"/w==\"]"},
    {{.type = SEAM_TYPE_OTHER, .native = "text[]"}, NULL, "[\"__debezium_unavailable_value\"]"},
    {{.type = SEAM_TYPE_BYTES}, NULL, "\"X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==\""},
    {{.type = SEAM_TYPE_INT32}, NULL, NULL, 1},
};

static void check_case(const SeamTable *table, const Case *row) {
    g_auto(SeamKafkaScratch) scratch = {0};
    g_auto(SeamBuffer) json = {0};
    g_auto(SeamBuffer) avro = {0};
    SeamValue value = {SEAM_VALUE_UNCHANGED};
    assert_true(!row->text || seam_value_parse(&row->column, seam_bytes_of(row->text), &scratch.arena, &value));
    SeamKafkaType type = seam_kafka_type_of(table, &row->column);
    bool written = seam_kafka_put_value((SeamKafkaWriter){&json}, &type, &value, &scratch);
    if (g_strcmp0(written ? seam_buffer_string(&json) : NULL, row->json) != 0 || scratch.altered != row->altered)
        fail_msg("case %d: got %s, %d altered", (int)(row - cases), seam_buffer_string(&json), (int)scratch.altered);

    assert_int_equal(seam_kafka_put_value((SeamKafkaWriter){&avro, true}, &type, &value, &scratch), written);
    SeamReader reader = seam_reader_of(avro.data, avro.size);
    if (written)
        seam_kafka_skip_value(&reader, &type);
    if (reader.failed || seam_reader_left(&reader))
        fail_msg("case %d: its Avro is not one value", (int)(row - cases));
}

static void test_values(G_GNUC_UNUSED void **state) {
    g_autoptr(SeamTable) table = seam_table_new("postgres", "public", "t");
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        check_case(table, &cases[i]);
}

static void test_names_and_foreign_keys(G_GNUC_UNUSED void **state) {
    g_autoptr(SeamTable) table = seam_table_new("postgres", "public", "t");
    seam_table_add_column(table, "a b", SEAM_TYPE_INT32)->id = 1;
    seam_table_add_column(table, "a_b", SEAM_TYPE_INT32)->id = 2;
    seam_table_add_key(table, 0);
    g_autoptr(SeamKafkaEnvelope) avro = seam_kafka_envelope_new(table, "my-shop.1.t", "my-shop", "db", true);
    assert_string_equal(avro->space, "my_shop._1.t");
    assert_string_equal(avro->fields[0].name, "a_b_1");
    assert_string_equal(avro->fields[1].name, "a_b");
    seam_kafka_envelope_set_id(avro, SEAM_KAFKA_KEY, 7);
    assert_true(seam_kafka_envelope_owns_key(avro, (SeamBytes){"\0\0\0\0\7\2\2", 7}));
    assert_false(seam_kafka_envelope_owns_key(avro, (SeamBytes){"\0\0\0\0\6\2\2", 7}));

    g_autoptr(SeamKafkaEnvelope) json = seam_kafka_envelope_new(table, "t", "shop", "db", false);
    assert_true(seam_kafka_envelope_owns_key(json, seam_bytes_of("{\"a b\":1}")));
    assert_false(seam_kafka_envelope_owns_key(json, seam_bytes_of("{\"a_b\":1}")));
    assert_false(seam_kafka_envelope_owns_key(json, seam_bytes_of("text")));
}

static void test_configuration(G_GNUC_UNUSED void **state) {
    static const struct {
        const char *url, *property, *complaint;
    } rows[] = {
        {"kafka://a:9092,[::1]:9093/", "sasl.password"},
        {"kafka://user@a:9092", "client.id", "only the brokers' addresses"},
        {"kafka://", "client.id", "only the brokers' addresses"},
        {"kafka://a", "no.such", "\"no.such\" is refused"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        g_autoptr(GError) error = NULL;
        g_autoptr(json_t) properties = json_pack("{s:s}", rows[i].property, "s3cret-w0rd");
        g_autoptr(rd_kafka_conf_t) conf =
            seam_kafka_configure(&(SeamKafkaCluster){rows[i].url, properties}, NULL, &error);
        if (rows[i].complaint ? conf || !strstr(error->message, rows[i].complaint) : !conf)
            fail_msg("%s: %s", rows[i].url, error ? error->message : "accepted");
    }
    g_autofree char *shown = seam_redact("is s3cret-w0rd");
    assert_string_equal(shown, "is " SEAM_MASK);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_values), cmocka_unit_test(test_names_and_foreign_keys),
                                       cmocka_unit_test(test_configuration)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
