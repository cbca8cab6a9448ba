#include "config/schedule.h"

#include <string.h>
#include <time.h>

#include "config/units.h"

enum { MINUTE, HOUR, DAY, MONTH, WEEKDAY, FIELD_COUNT };
enum { HOUR_SECONDS = 3600, DAY_SECONDS = 86400, SUNDAY_AGAIN = 7 };
/* 29 February can be eight years off, and on a given weekday forty. */
enum { HORIZON_DAYS = 41 * 366 };

struct SeamSchedule {
    int64_t interval; /* seconds; 0 for a cron line */
    uint64_t allowed[FIELD_COUNT];
    bool either_day; /* as in cron: where day and weekday are both restricted, one of them is enough */
};

typedef struct {
    const char *name;
    int least, most;
    const char *words; /* three letters for each value from the least */
} Field;

static const Field fields[FIELD_COUNT] = {
    {"minute", 0, 59, ""},
    {"hour", 0, 23, ""},
    {"day", 1, 31, ""},
    {"month", 1, 12, "janfebmaraprmayjunjulaugsepoctnovdec"},
    {"weekday", 0, SUNDAY_AGAIN, "sunmontuewedthufrisat"},
};

static const char *const shorthands[][2] = {
    {"@hourly", "0 * * * *"},  {"@daily", "0 0 * * *"},  {"@weekly", "0 0 * * 0"},
    {"@monthly", "0 0 1 * *"}, {"@yearly", "0 0 1 1 *"},
};

static const char advice[] = "Write an interval such as 15m or 1h, or a cron line in UTC such as \"30 2 * * mon-fri\" "
                             "(minute, hour, day, month, weekday).";

static bool parse_value(const Field *field, const char *text, gint64 *value) {
    for (size_t i = 0; strlen(text) == 3 && field->words[3 * i]; i++)
        if (g_ascii_strncasecmp(field->words + 3 * i, text, 3) == 0) {
            *value = field->least + (gint64)i;
            return true;
        }
    return g_ascii_string_to_signed(text, 10, field->least, field->most, value, NULL);
}

/* A star, a value or a range, with an optional step. Cuts up `text`. */
static bool parse_range(const Field *field, char *text, uint64_t *allowed) {
    char *step_text = text;
    char *last_text = strsep(&step_text, "/");
    const char *first_text = strsep(&last_text, "-");
    gint64 first = field->least, last = field->most, step = 1;
    if (step_text && !g_ascii_string_to_signed(step_text, 10, 1, field->most + 1, &step, NULL))
        return false;
    if (last_text || !g_str_equal(first_text, "*")) {
        if (!parse_value(field, first_text, &first) || (last_text && !parse_value(field, last_text, &last)))
            return false;
        if (!last_text && !step_text)
            last = first;
    }
    if (field == &fields[WEEKDAY] && first > 0 && last == 0)
        last = SUNDAY_AGAIN;
    for (gint64 value = first; value <= last; value += step)
        *allowed |= UINT64_C(1) << value;
    return first <= last;
}

static bool allows(const SeamSchedule *schedule, int field, int value) {
    return schedule->allowed[field] >> value & 1;
}

static bool allows_day(const SeamSchedule *schedule, const struct tm *when) {
    bool day = allows(schedule, DAY, when->tm_mday);
    bool weekday =
        allows(schedule, WEEKDAY, when->tm_wday) || (when->tm_wday == 0 && allows(schedule, WEEKDAY, SUNDAY_AGAIN));
    return allows(schedule, MONTH, when->tm_mon + 1) && (schedule->either_day ? day || weekday : day && weekday);
}

int64_t seam_schedule_next(const SeamSchedule *schedule, int64_t last) {
    if (schedule->interval)
        return last + schedule->interval * G_USEC_PER_SEC;
    time_t at = (MAX(last, 0) / G_TIME_SPAN_MINUTE + 1) * 60;
    for (time_t horizon = at + (time_t)HORIZON_DAYS * DAY_SECONDS; at < horizon;) {
        struct tm when;
        gmtime_r(&at, &when);
        if (!allows_day(schedule, &when))
            at += DAY_SECONDS - at % DAY_SECONDS;
        else if (!allows(schedule, HOUR, when.tm_hour))
            at += HOUR_SECONDS - at % HOUR_SECONDS;
        else if (!allows(schedule, MINUTE, when.tm_min))
            at += 60;
        else
            return at * G_USEC_PER_SEC;
    }
    return INT64_MAX;
}

static bool parse_cron(SeamSchedule *schedule, const char *text, char **words, GError **error) {
    for (int i = 0; i < FIELD_COUNT; i++) {
        g_auto(GStrv) ranges = g_strsplit(words[i], ",", -1);
        for (char **range = ranges; *range; range++)
            if (!parse_range(&fields[i], *range, &schedule->allowed[i]))
                return seam_fail(error, SEAM_ERROR_USAGE, advice, "\"%s\" is no %s (%d to %d) in cron line \"%s\"",
                                 words[i], fields[i].name, fields[i].least, fields[i].most, text);
    }
    schedule->either_day = words[DAY][0] != '*' && words[WEEKDAY][0] != '*';
    return seam_schedule_next(schedule, 0) != INT64_MAX ||
           seam_fail(error, SEAM_ERROR_USAGE, advice, "cron line \"%s\" names a day that never comes", text);
}

SeamSchedule *seam_schedule_parse(const char *text, GError **error) {
    for (size_t i = 0; i < G_N_ELEMENTS(shorthands); i++)
        if (g_str_equal(text, shorthands[i][0]))
            text = shorthands[i][1];
    g_autoptr(SeamSchedule) schedule = g_new0(SeamSchedule, 1);
    g_autofree char *trimmed = g_strstrip(g_strdup(text));
    g_auto(GStrv) words = g_regex_split_simple("\\s+", trimmed, 0, 0);
    bool parsed = g_strv_length(words) == FIELD_COUNT
                      ? parse_cron(schedule, text, words, error)
                      : (seam_duration_parse(trimmed, &schedule->interval, NULL) && schedule->interval > 0) ||
                            seam_fail(error, SEAM_ERROR_USAGE, advice, "\"%s\" is not a schedule", text);
    return parsed ? g_steal_pointer(&schedule) : NULL;
}

void seam_schedule_free(SeamSchedule *schedule) {
    g_free(schedule);
}
