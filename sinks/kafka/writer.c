#include "sinks/kafka/writer.h"

#include <math.h>

#include "model/text.h"
#include "stream/avro.h"

void seam_kafka_put_bool(SeamKafkaWriter writer, bool value) {
    if (writer.avro)
        seam_buffer_byte(writer.out, value);
    seam_kafka_put_syntax(writer, value ? "true" : "false");
}

void seam_kafka_put_integer(SeamKafkaWriter writer, int64_t value) {
    static const SeamColumn column = {.type = SEAM_TYPE_INT64};
    if (writer.avro)
        seam_avro_write_long(writer.out, value);
    else
        seam_value_print(writer.out, &column, &(SeamValue){SEAM_VALUE_SET, .integer = value});
}

void seam_kafka_put_real(SeamKafkaWriter writer, double value, bool single) {
    static const SeamColumn columns[] = {{.type = SEAM_TYPE_FLOAT64}, {.type = SEAM_TYPE_FLOAT32}};
    if (writer.avro) {
        float narrow = (float)value;
        seam_buffer_append(writer.out, single ? (void *)&narrow : &value, single ? sizeof narrow : sizeof value);
        return;
    }
    const char *quote = isfinite(value) ? "" : "\"";
    seam_kafka_put_syntax(writer, quote);
    size_t start = writer.out->size;
    seam_value_print(writer.out, &columns[single], &(SeamValue){SEAM_VALUE_SET, .real = value});
    /* Readers that go by the look of a number must not take it for an integer. */
    bool looks_whole = !*quote && !strpbrk(seam_buffer_string(writer.out) + start, ".e");
    seam_kafka_put_syntax(writer, looks_whole ? ".0" : quote);
}

/* Escapes are Jackson's, since a key's bytes choose its partition. */
static void put_escape(SeamBuffer *out, unsigned char character) {
    static const char plain[] = "\"\\\b\t\n\f\r", letters[] = "\"\\btnfr";
    const char *found = memchr(plain, character, sizeof plain - 1);
    char *at = seam_buffer_reserve(out, sizeof "\\u0000");
    out->size += found ? g_snprintf(at, sizeof "\\n", "\\%c", letters[found - plain])
                       : g_snprintf(at, sizeof "\\u0000", "\\u%04X", character);
}

void seam_kafka_put_string(SeamKafkaWriter writer, SeamBytes text) {
    if (writer.avro) {
        seam_avro_write_bytes(writer.out, text);
        return;
    }
    seam_buffer_byte(writer.out, '"');
    size_t written = 0;
    for (size_t i = 0; i < text.size; i++) {
        unsigned char character = text.data[i];
        if (G_LIKELY(character >= ' ' && character != '"' && character != '\\'))
            continue;
        seam_buffer_append(writer.out, text.data + written, i - written);
        put_escape(writer.out, character);
        written = i + 1;
    }
    seam_buffer_append(writer.out, text.data + written, text.size - written);
    seam_buffer_byte(writer.out, '"');
}

void seam_kafka_put_bytes(SeamKafkaWriter writer, SeamBytes bytes) {
    if (writer.avro) {
        seam_avro_write_bytes(writer.out, bytes);
        return;
    }
    int state = 0, save = 0;
    seam_buffer_byte(writer.out, '"');
    char *at = seam_buffer_reserve(writer.out, bytes.size / 3 * 4 + 12);
    size_t size =
        bytes.size ? g_base64_encode_step((const guchar *)bytes.data, bytes.size, false, at, &state, &save) : 0;
    writer.out->size += size + g_base64_encode_close(false, at + size, &state, &save);
    seam_buffer_byte(writer.out, '"');
}
