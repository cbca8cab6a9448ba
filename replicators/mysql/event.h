/* The binary log's events, as far as they can be read without knowing a table. Parsers borrow from the event, and
 * return false if it is truncated or corrupt.
 *
 * Header: time u32, type u8, server id u32, size u32, end position u32, flags u16. All little-endian. */
#pragma once

#include "base/bytes.h"
#include "base/error.h"

enum { SEAM_MYSQL_HEADER_SIZE = 19, SEAM_MYSQL_CHECKSUM_SIZE = 4, SEAM_MYSQL_UUID_SIZE = 16, SEAM_MYSQL_TAG_SIZE = 32 };

typedef enum {
    SEAM_EVENT_QUERY = 2,
    SEAM_EVENT_STOP = 3,
    SEAM_EVENT_ROTATE = 4,
    SEAM_EVENT_INTVAR = 5,
    SEAM_EVENT_APPEND_BLOCK = 9,
    SEAM_EVENT_DELETE_FILE = 11,
    SEAM_EVENT_RAND = 13,
    SEAM_EVENT_USER_VARIABLE = 14,
    SEAM_EVENT_FORMAT = 15,
    SEAM_EVENT_XID = 16,
    SEAM_EVENT_BEGIN_LOAD = 17,
    SEAM_EVENT_EXECUTE_LOAD = 18,
    SEAM_EVENT_TABLE_MAP = 19,
    SEAM_EVENT_INSERT_V1 = 23, /* each kind of insert is followed by its update and its delete */
    SEAM_EVENT_INCIDENT = 26,
    SEAM_EVENT_HEARTBEAT = 27,
    SEAM_EVENT_IGNORABLE = 28,
    SEAM_EVENT_ROWS_QUERY = 29,
    SEAM_EVENT_INSERT = 30,
    SEAM_EVENT_GTID = 33,
    SEAM_EVENT_ANONYMOUS_GTID = 34,
    SEAM_EVENT_PREVIOUS_GTIDS = 35,
    SEAM_EVENT_TRANSACTION_CONTEXT = 36,
    SEAM_EVENT_VIEW_CHANGE = 37,
    SEAM_EVENT_XA_PREPARE = 38,
    SEAM_EVENT_PARTIAL_UPDATE = 39,
    SEAM_EVENT_PAYLOAD = 40,
    SEAM_EVENT_TAGGED_GTID = 42,
    SEAM_EVENT_ANNOTATE_ROWS = 160,
    SEAM_EVENT_CHECKPOINT = 161,
    SEAM_EVENT_MARIADB_GTID = 162,
    SEAM_EVENT_GTID_LIST = 163,
    SEAM_EVENT_START_ENCRYPTION = 164,
    SEAM_EVENT_COMPRESSED_QUERY = 165,
    SEAM_EVENT_COMPRESSED_INSERT_V1 = 166,
} SeamMysqlEventType;

enum { SEAM_EVENT_USES_TEMPORARY = 0x04, SEAM_EVENT_ARTIFICIAL = 0x20, SEAM_EVENT_MAY_IGNORE = 0x80 };

typedef struct {
    uint32_t time, server_id, end, flags;
    int type;
    SeamBytes whole; /* without the checksum */
    SeamReader body;
} SeamMysqlEvent;

/* `bytes` is one event without its checksum. */
bool seam_mysql_event_parse(SeamBytes bytes, SeamMysqlEvent *event);
/* What the header says; 0 if `bytes` is too short to tell. */
size_t seam_mysql_event_size(SeamBytes bytes);
/* Checks an event as the server sent it, and cuts its checksum off. `*checksums` says whether events have one; a format
 * description sets it. */
bool seam_mysql_event_verify(SeamBytes *bytes, bool *checksums);

/* Always false. The log's reader adds the position. */
bool seam_mysql_fail_corrupt(GError **error, const char *what);

/* The protocol's integer of variable length, and bytes that follow such a length. */
uint64_t seam_mysql_read_packed(SeamReader *reader);
SeamBytes seam_mysql_read_sized(SeamReader *reader);

typedef struct {
    uint32_t thread;
    SeamBytes database, text;
    SeamBytes time_zone; /* empty unless the statement used it */
    uint64_t sql_mode;
    unsigned collation; /* of the client, and so of `text`; 0 if not given */
    bool unfinished;    /* the start or the rollback of an ALTER that MariaDB logs in two phases */
} SeamMysqlQuery;

bool seam_mysql_query_parse(const SeamMysqlEvent *event, SeamArena *arena, SeamMysqlQuery *query);

typedef struct {
    uint8_t uuid[SEAM_MYSQL_UUID_SIZE];
    char tag[SEAM_MYSQL_TAG_SIZE + 1];
} SeamMysqlOrigin;

/* The event that opens each transaction. */
typedef struct {
    bool is_mariadb;
    SeamMysqlOrigin origin;     /* MySQL */
    uint32_t domain, server_id; /* MariaDB */
    uint64_t number;            /* 0 if the transaction has no GTID */
    int64_t time;               /* of the commit, in microseconds */
    bool begins;                /* stands for BEGIN; otherwise a lone statement is the whole transaction */
    bool is_xa;
} SeamMysqlGtid;

bool seam_mysql_gtid_parse(const SeamMysqlEvent *event, SeamMysqlGtid *gtid);

/* The XA id as XA COMMIT spells it, or NULL. */
char *seam_mysql_xa_prepare_parse(const SeamMysqlEvent *event, bool *one_phase);

typedef enum { SEAM_ROWS_INSERT, SEAM_ROWS_UPDATE, SEAM_ROWS_DELETE } SeamMysqlRowsKind;

typedef struct {
    SeamMysqlRowsKind kind;
    uint64_t table_id;
    bool cascades_unlogged; /* foreign keys were enforced, and the log lacks what they did */
    bool partial_json;
    bool compressed;
    size_t column_count;
    const uint8_t *present[2]; /* a bit per column: in the first image of each row, and in an update's second */
    SeamBytes images;
} SeamMysqlRows;

bool seam_mysql_event_has_rows(int type);
bool seam_mysql_rows_parse(const SeamMysqlEvent *event, SeamMysqlRows *rows);
