#include "replicators/mysql/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <openssl/evp.h>
#include <openssl/rand.h>
#include <unistd.h>

enum { PARKED_MEMORY = 16 << 10, CIPHER_BLOCK = 16 };

/* Each event follows its size. The older ones are in the file, and none is split between file and memory. */
struct SeamMysqlSpool {
    int file;
    uint8_t key[CIPHER_BLOCK];
    uint64_t file_size, next;
    SeamBuffer memory, from_file;
};

SeamMysqlSpool *seam_mysql_spool_new(void) {
    SeamMysqlSpool *spool = g_new0(SeamMysqlSpool, 1);
    spool->file = -1;
    return spool;
}

void seam_mysql_spool_free(SeamMysqlSpool *spool) {
    seam_mysql_spool_cut(spool, 0);
    seam_buffer_clear(&spool->memory);
    g_free(spool);
}

/* Not /tmp, which is often memory. */
static const char *folder(void) {
    return g_getenv("TMPDIR") ? g_getenv("TMPDIR") : "/var/tmp";
}

/* Encrypts or decrypts the bytes that belong at this offset of the file. */
static bool mask(const SeamMysqlSpool *spool, uint64_t offset, void *bytes, size_t size, GError **error) {
    uint64_t counter[2] = {0, GUINT64_TO_BE(offset / CIPHER_BLOCK)};
    uint8_t skipped[CIPHER_BLOCK] = {0};
    int done = 0;
    EVP_CIPHER_CTX *cipher = EVP_CIPHER_CTX_new();
    bool masked = EVP_EncryptInit(cipher, EVP_aes_128_ctr(), spool->key, (const uint8_t *)counter) &&
                  EVP_EncryptUpdate(cipher, skipped, &done, skipped, (int)(offset % CIPHER_BLOCK)) &&
                  EVP_EncryptUpdate(cipher, bytes, &done, bytes, (int)size);
    EVP_CIPHER_CTX_free(cipher);
    return masked || seam_fail(error, SEAM_ERROR_PERMANENT, NULL, "could not encrypt a transaction that is held back");
}

static bool fail_file(GError **error) {
    return seam_fail_errno(error, "could not hold a transaction back in \"%s\"", folder());
}

static bool spill(SeamMysqlSpool *spool, GError **error) {
    if (spool->file < 0) {
        g_autofree char *path = g_build_filename(folder(), "seam-XXXXXX", NULL);
        spool->file = g_mkstemp_full(path, O_RDWR | O_CLOEXEC, 0600);
        if (spool->file < 0 || unlink(path) != 0 || RAND_bytes(spool->key, sizeof spool->key) != 1)
            return fail_file(error);
    }
    if (!mask(spool, spool->file_size, spool->memory.data, spool->memory.size, error))
        return false;
    for (size_t done = 0; done < spool->memory.size;) {
        ssize_t written =
            pwrite(spool->file, spool->memory.data + done, spool->memory.size - done, (off_t)spool->file_size);
        if (written < 0)
            return fail_file(error);
        done += (size_t)written;
        spool->file_size += (uint64_t)written;
    }
    seam_buffer_clear(&spool->memory);
    return true;
}

bool seam_mysql_spool_add(SeamMysqlSpool *spool, SeamBytes event, GError **error) {
    if (spool->memory.size >= SEAM_MYSQL_SPOOL_MEMORY && !spill(spool, error))
        return false;
    uint32_t size = (uint32_t)event.size;
    seam_buffer_append(&spool->memory, &size, sizeof size);
    seam_buffer_append(&spool->memory, event.data, event.size);
    return true;
}

uint64_t seam_mysql_spool_size(const SeamMysqlSpool *spool) {
    return spool->file_size + spool->memory.size;
}

void seam_mysql_spool_cut(SeamMysqlSpool *spool, uint64_t size) {
    spool->file_size = MIN(spool->file_size, size);
    spool->memory.size = size - spool->file_size;
    if (size > 0)
        return;
    if (spool->file >= 0)
        close(spool->file);
    if (spool->memory.capacity > 2 * SEAM_MYSQL_SPOOL_MEMORY)
        seam_buffer_clear(&spool->memory);
    seam_buffer_clear(&spool->from_file);
    spool->file = -1;
    spool->next = 0;
}

bool seam_mysql_spool_park(SeamMysqlSpool *spool, GError **error) {
    SeamBuffer *memory = &spool->memory;
    if (memory->size > PARKED_MEMORY)
        return spill(spool, error);
    memory->capacity = memory->size;
    memory->data = g_realloc(memory->data, memory->size);
    return true;
}

static bool take(SeamMysqlSpool *spool, size_t size, SeamBytes *bytes, GError **error) {
    uint64_t at = spool->next;
    spool->next += size;
    if (at >= spool->file_size) {
        *bytes = (SeamBytes){spool->memory.data + (at - spool->file_size), size};
        return true;
    }
    char *into = seam_buffer_reserve(&spool->from_file, size);
    *bytes = (SeamBytes){into, size};
    errno = EIO; /* stands if the read is merely short */
    return pread(spool->file, into, size, (off_t)at) == (ssize_t)size ? mask(spool, at, into, size, error)
                                                                      : fail_file(error);
}

bool seam_mysql_spool_next(SeamMysqlSpool *spool, SeamBytes *event, GError **error) {
    *event = (SeamBytes){0};
    if (spool->next == seam_mysql_spool_size(spool)) {
        seam_mysql_spool_cut(spool, 0);
        return true;
    }
    uint32_t size = 0;
    if (!take(spool, sizeof size, event, error))
        return false;
    memcpy(&size, event->data, sizeof size);
    return take(spool, size, event, error);
}
