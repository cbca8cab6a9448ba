#include "capture/privacy.h"

#include <openssl/core_names.h>
#include <openssl/evp.h>

#include "model/text.h"

struct SeamHasher {
    EVP_MAC_CTX *mac;
    SeamBuffer text;
};

SeamHasher *seam_hasher_new(const char *hash_key) {
    SeamHasher *hasher = g_new0(SeamHasher, 1);
    EVP_MAC *hmac = EVP_MAC_fetch(NULL, "HMAC", NULL);
    hasher->mac = hmac ? EVP_MAC_CTX_new(hmac) : NULL;
    EVP_MAC_free(hmac);
    const OSSL_PARAM digest[] = {OSSL_PARAM_construct_utf8_string(OSSL_MAC_PARAM_DIGEST, "SHA256", 0), OSSL_PARAM_END};
    if (!hasher->mac || !EVP_MAC_init(hasher->mac, (const unsigned char *)hash_key, strlen(hash_key), digest))
        g_error("OpenSSL offers no HMAC-SHA-256");
    return hasher;
}

void seam_hasher_free(SeamHasher *hasher) {
    EVP_MAC_CTX_free(hasher->mac);
    seam_buffer_clear(&hasher->text);
    g_free(hasher);
}

SeamValue seam_hasher_value(SeamHasher *hasher, const SeamColumn *column, const SeamValue *value,
                            char hex[SEAM_HASH_LENGTH]) {
    if (value->kind == SEAM_VALUE_NULL || value->kind == SEAM_VALUE_UNCHANGED)
        return *value;
    hasher->text.size = 0;
    seam_value_print(&hasher->text, column, value);
    SeamBytes text = seam_buffer_bytes(&hasher->text);
    if (column->type == SEAM_TYPE_DECIMAL || column->type == SEAM_TYPE_NUMERIC)
        text = seam_number_trimmed(text);

    unsigned char digest[SEAM_HASH_LENGTH / 2];
    if (!EVP_MAC_init(hasher->mac, NULL, 0, NULL) ||
        !EVP_MAC_update(hasher->mac, (const unsigned char *)text.data, text.size) ||
        !EVP_MAC_final(hasher->mac, digest, NULL, sizeof digest))
        g_error("OpenSSL could not compute an HMAC");
    for (size_t i = 0; i < sizeof digest; i++) {
        hex[2 * i] = "0123456789abcdef"[digest[i] >> 4];
        hex[2 * i + 1] = "0123456789abcdef"[digest[i] & 15];
    }
    return (SeamValue){.kind = SEAM_VALUE_SET, .bytes = {hex, SEAM_HASH_LENGTH}};
}

char *seam_hasher_text(SeamHasher *hasher, const SeamColumn *column, const char *text) {
    g_auto(SeamArena) arena = {0};
    SeamValue value;
    if (!text || !seam_value_parse(column, seam_bytes_of(text), &arena, &value))
        return NULL;
    char hex[SEAM_HASH_LENGTH];
    return g_strndup(seam_hasher_value(hasher, column, &value, hex).bytes.data, SEAM_HASH_LENGTH);
}

struct SeamVeil {
    SeamTable *source, *shared;
    SeamHasher *hasher;
    int *from; /* per shared column, its index in the source's row; NULL where rows pass as they are */
    SeamValue *values;
    char (*hashes)[SEAM_HASH_LENGTH];
    bool second; /* which half of `values` and `hashes` the last row used */
};

SeamVeil *seam_veil_new(const SeamTable *source, const SeamTable *shared, const char *hash_key) {
    SeamVeil *veil = g_new0(SeamVeil, 1);
    veil->source = seam_table_ref(source);
    veil->shared = seam_table_ref(shared);
    for (int i = 0; i < shared->column_count && !veil->hasher; i++)
        if (shared->columns[i].hashed)
            veil->hasher = seam_hasher_new(hash_key);
    if (!veil->hasher && shared->column_count == source->column_count)
        return veil;
    size_t count = MAX((size_t)shared->column_count, 1U);
    veil->from = g_new(int, count);
    veil->values = g_new(SeamValue, 2 * count);
    veil->hashes = g_malloc_n(2 * count, SEAM_HASH_LENGTH);
    for (int i = 0; i < shared->column_count; i++)
        veil->from[i] = seam_table_find_id(source, shared->columns[i].id);
    return veil;
}

void seam_veil_free(SeamVeil *veil) {
    seam_table_unref(veil->source);
    seam_table_unref(veil->shared);
    g_clear_pointer(&veil->hasher, seam_hasher_free);
    g_free(veil->from);
    g_free(veil->values);
    g_free(veil->hashes);
    g_free(veil);
}

const SeamValue *seam_veil_row(SeamVeil *veil, const SeamValue *row) {
    if (!row || !veil->from)
        return row;
    veil->second = !veil->second;
    int first = veil->second ? veil->shared->column_count : 0;
    for (int i = 0; i < veil->shared->column_count; i++) {
        int from = veil->from[i];
        veil->values[first + i] =
            veil->shared->columns[i].hashed
                ? seam_hasher_value(veil->hasher, &veil->source->columns[from], &row[from], veil->hashes[first + i])
                : row[from];
    }
    return &veil->values[first];
}
