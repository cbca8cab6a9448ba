#include "replicators/mysql/gtids.h"

#include "replicators/mysql/values.h"

enum { TAGGED_FORMAT = 1 };

typedef struct {
    uint64_t first, last;
} Interval;

typedef struct {
    SeamMysqlGtid key; /* the origin, or the domain and server; no number */
    GArray *intervals; /* ascending, and never touching; MariaDB's is one that starts at 1 */
} Entry;

struct SeamMysqlGtids {
    GArray *entries;
};

static void entry_clear(void *entry) {
    g_array_unref(((Entry *)entry)->intervals);
}

static SeamMysqlGtids *gtids_new(void) {
    SeamMysqlGtids *gtids = g_new(SeamMysqlGtids, 1);
    gtids->entries = g_array_new(false, false, sizeof(Entry));
    g_array_set_clear_func(gtids->entries, entry_clear);
    return gtids;
}

void seam_mysql_gtids_free(SeamMysqlGtids *gtids) {
    g_array_unref(gtids->entries);
    g_free(gtids);
}

static Entry *entry_at(const SeamMysqlGtids *gtids, guint index) {
    return &g_array_index(gtids->entries, Entry, index);
}

static Interval *interval_at(const Entry *entry, guint index) {
    return &g_array_index(entry->intervals, Interval, index);
}

static Entry *find(const SeamMysqlGtids *gtids, const SeamMysqlGtid *key, bool any_server) {
    for (guint i = 0; i < gtids->entries->len; i++) {
        const SeamMysqlGtid *other = &entry_at(gtids, i)->key;
        if (other->is_mariadb != key->is_mariadb)
            continue;
        if (key->is_mariadb ? other->domain == key->domain && (any_server || other->server_id == key->server_id)
                            : memcmp(&other->origin, &key->origin, sizeof key->origin) == 0)
            return entry_at(gtids, i);
    }
    return NULL;
}

static void add_interval(SeamMysqlGtids *gtids, const SeamMysqlGtid *key, Interval added) {
    Entry *entry = find(gtids, key, false);
    if (!entry) {
        Entry fresh = {*key, g_array_new(false, false, sizeof(Interval))};
        g_array_append_val(gtids->entries, fresh);
        entry = entry_at(gtids, gtids->entries->len - 1);
    }
    guint at = entry->intervals->len;
    for (; at > 0 && interval_at(entry, at - 1)->last >= added.first - 1; at--) {
        Interval before = *interval_at(entry, at - 1);
        if (before.first - 1 <= added.last) {
            added = (Interval){MIN(added.first, before.first), MAX(added.last, before.last)};
            g_array_remove_index(entry->intervals, at - 1);
        }
    }
    g_array_insert_val(entry->intervals, at, added);
}

void seam_mysql_gtids_add(SeamMysqlGtids *gtids, const SeamMysqlGtid *gtid) {
    Entry *domain = gtid->is_mariadb ? find(gtids, gtid, true) : NULL;
    if (domain) {
        domain->key.server_id = gtid->server_id;
        interval_at(domain, 0)->last = gtid->number;
    } else
        add_interval(gtids, gtid, (Interval){gtid->is_mariadb ? 1 : gtid->number, gtid->number});
}

static bool parse_number(const char *text, uint64_t least, uint64_t most, uint64_t *number) {
    return g_ascii_string_to_unsigned(text, 10, least, most, number, NULL);
}

static bool parse_mariadb(SeamMysqlGtids *gtids, const char *text) {
    g_auto(GStrv) parts = g_strsplit(text, "-", 0);
    uint64_t domain = 0;
    uint64_t server = 0;
    Interval interval = {1, 0};
    if (g_strv_length(parts) != 3 || !parse_number(parts[0], 0, G_MAXUINT32, &domain) ||
        !parse_number(parts[1], 0, G_MAXUINT32, &server) || !parse_number(parts[2], 1, G_MAXUINT64, &interval.last))
        return false;
    add_interval(gtids, &(SeamMysqlGtid){.is_mariadb = true, .domain = (uint32_t)domain, .server_id = (uint32_t)server},
                 interval);
    return true;
}

/* uuid:1-5:7:tag:1-3 */
static bool parse_mysql(SeamMysqlGtids *gtids, const char *text) {
    g_auto(GStrv) parts = g_strsplit(text, ":", 0);
    if (!g_uuid_string_is_valid(parts[0]))
        return false;
    SeamMysqlGtid key = {0};
    const char *digit = parts[0];
    for (size_t i = 0; i < SEAM_MYSQL_UUID_SIZE; i++, digit += 2) {
        digit += *digit == '-';
        key.origin.uuid[i] = (uint8_t)(g_ascii_xdigit_value(digit[0]) << 4 | g_ascii_xdigit_value(digit[1]));
    }
    for (char **part = parts + 1; *part; part++) {
        if (g_ascii_isalpha(**part) || **part == '_') {
            memset(key.origin.tag, 0, sizeof key.origin.tag);
            if (g_strlcpy(key.origin.tag, *part, sizeof key.origin.tag) > SEAM_MYSQL_TAG_SIZE)
                return false;
            continue;
        }
        g_auto(GStrv) ends = g_strsplit(*part, "-", 2);
        Interval interval;
        if (!ends[0] || !parse_number(ends[0], 1, G_MAXINT64, &interval.first) ||
            !parse_number(ends[ends[1] ? 1 : 0], interval.first, G_MAXINT64, &interval.last))
            return false;
        add_interval(gtids, &key, interval);
    }
    return true;
}

SeamMysqlGtids *seam_mysql_gtids_parse(const char *text) {
    g_autoptr(SeamMysqlGtids) gtids = gtids_new();
    g_auto(GStrv) items = g_strsplit(text, ",", 0);
    for (char **item = items; *item; item++)
        if (*g_strstrip(*item) && !(strchr(*item, ':') ? parse_mysql : parse_mariadb)(gtids, *item))
            return NULL;
    return g_steal_pointer(&gtids);
}

/* A count, then per origin its UUID, its tag in the tagged format, and intervals whose ends are exclusive. */
SeamMysqlGtids *seam_mysql_gtids_decode(SeamReader *reader) {
    g_autoptr(SeamMysqlGtids) gtids = gtids_new();
    uint64_t header = seam_reader_le(reader, 8);
    bool tagged = header >> 56 == TAGGED_FORMAT;
    for (uint64_t count = tagged ? header << 8 >> 16 : header; count > 0 && !reader->failed; count--) {
        SeamMysqlGtid key = {0};
        SeamBytes uuid = seam_reader_bytes(reader, SEAM_MYSQL_UUID_SIZE);
        SeamBytes tag = seam_reader_bytes(reader, tagged ? seam_reader_le(reader, 1) >> 1 : 0);
        if (tag.size > SEAM_MYSQL_TAG_SIZE)
            return NULL;
        memcpy(key.origin.uuid, uuid.data, uuid.size);
        memcpy(key.origin.tag, tag.data, tag.size);
        for (uint64_t intervals = seam_reader_le(reader, 8); intervals > 0; intervals--) {
            uint64_t first = seam_reader_le(reader, 8);
            uint64_t end = seam_reader_le(reader, 8);
            if (first == 0 || end <= first)
                return NULL;
            add_interval(gtids, &key, (Interval){first, end - 1});
        }
    }
    return reader->failed ? NULL : g_steal_pointer(&gtids);
}

void seam_mysql_put_le(SeamBuffer *out, uint64_t value, size_t width) {
    uint64_t bytes = GUINT64_TO_LE(value);
    seam_buffer_append(out, &bytes, width);
}

void seam_mysql_gtids_encode(const SeamMysqlGtids *gtids, SeamBuffer *out) {
    uint64_t count = gtids->entries->len;
    bool tagged = false;
    for (guint i = 0; i < count; i++)
        tagged = tagged || entry_at(gtids, i)->key.origin.tag[0];
    seam_mysql_put_le(out, tagged ? (uint64_t)TAGGED_FORMAT << 56 | count << 8 | TAGGED_FORMAT : count, 8);
    for (guint i = 0; i < count; i++) {
        const Entry *entry = entry_at(gtids, i);
        size_t tag_size = strlen(entry->key.origin.tag);
        seam_buffer_append(out, entry->key.origin.uuid, SEAM_MYSQL_UUID_SIZE);
        seam_mysql_put_le(out, tag_size << 1, tagged);
        seam_buffer_append(out, entry->key.origin.tag, tag_size);
        seam_mysql_put_le(out, entry->intervals->len, 8);
        for (guint j = 0; j < entry->intervals->len; j++) {
            seam_mysql_put_le(out, interval_at(entry, j)->first, 8);
            seam_mysql_put_le(out, interval_at(entry, j)->last + 1, 8);
        }
    }
}

void seam_mysql_put_number(SeamBuffer *out, uint64_t number) {
    char digits[20];
    size_t start = sizeof digits;
    do
        digits[--start] = (char)('0' + number % 10);
    while (number /= 10);
    seam_buffer_append(out, digits + start, sizeof digits - start);
}

static void put_part(SeamBuffer *out, char separator, uint64_t number) {
    seam_buffer_byte(out, separator);
    seam_mysql_put_number(out, number);
}

static void put_gtid(SeamBuffer *out, const SeamMysqlGtid *key, uint64_t number) {
    if (key->is_mariadb) {
        seam_mysql_put_number(out, key->domain);
        put_part(out, '-', key->server_id);
        put_part(out, '-', number);
        return;
    }
    char *uuid = seam_buffer_reserve(out, SEAM_MYSQL_UUID_TEXT);
    out->size += (size_t)seam_mysql_uuid_print(key->origin.uuid, uuid);
    if (key->origin.tag[0]) {
        seam_buffer_byte(out, ':');
        seam_buffer_append(out, key->origin.tag, strlen(key->origin.tag));
    }
    put_part(out, ':', number);
}

void seam_mysql_gtid_print(const SeamMysqlGtid *gtid, SeamBuffer *out) {
    put_gtid(out, gtid, gtid->number);
}

void seam_mysql_gtids_print(const SeamMysqlGtids *gtids, SeamBuffer *out) {
    for (guint i = 0; i < gtids->entries->len; i++) {
        const Entry *entry = entry_at(gtids, i);
        seam_buffer_append(out, ",", i > 0);
        put_gtid(out, &entry->key, entry->key.is_mariadb ? interval_at(entry, 0)->last : interval_at(entry, 0)->first);
        for (guint j = 0; j < entry->intervals->len && !entry->key.is_mariadb; j++) {
            const Interval *interval = interval_at(entry, j);
            if (j > 0)
                put_part(out, ':', interval->first);
            if (interval->last > interval->first)
                put_part(out, '-', interval->last);
        }
    }
}

static bool covers(const Entry *entry, const Interval *wanted) {
    for (guint i = 0; entry && i < entry->intervals->len; i++)
        if (interval_at(entry, i)->first <= wanted->first && interval_at(entry, i)->last >= wanted->last)
            return true;
    return false;
}

bool seam_mysql_gtids_contain(const SeamMysqlGtids *all, const SeamMysqlGtids *some) {
    for (guint i = 0; i < some->entries->len; i++) {
        const Entry *entry = entry_at(some, i);
        for (guint j = 0; j < entry->intervals->len; j++)
            if (!covers(find(all, &entry->key, false), interval_at(entry, j)))
                return false;
    }
    return true;
}

bool seam_mysql_gtids_related(const SeamMysqlGtids *all, const SeamMysqlGtids *some) {
    for (guint i = 0; i < some->entries->len; i++)
        if (find(all, &entry_at(some, i)->key, false))
            return true;
    return some->entries->len == 0;
}
