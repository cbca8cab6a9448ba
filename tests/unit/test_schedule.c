#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "config/schedule.h"

static int64_t moment(const char *text) {
    g_autofree char *whole = g_strconcat(text, "Z", NULL);
    g_autoptr(GDateTime) time = g_date_time_new_from_iso8601(whole, NULL);
    return g_date_time_to_unix(time) * G_USEC_PER_SEC;
}

static void test_next(G_GNUC_UNUSED void **state) {
    static const char *const cases[][3] = {
        {"15m", "2024-01-01T00:00:07", "2024-01-01T00:15:07"},
        {"1h 30m", "2024-01-01T23:00:00", "2024-01-02T00:30:00"},
        {"* * * * *", "2024-01-01T00:00:00", "2024-01-01T00:01:00"},
        {"*/20 * * * *", "2024-12-31T23:40:59", "2025-01-01T00:00:00"},
        {"5/20 * * * *", "2024-01-01T00:25:00", "2024-01-01T00:45:00"},
        {" 30  2 * * MON-fri ", "2024-01-05T02:30:00", "2024-01-08T02:30:00"},
        {"0 0 * * 7", "2024-01-01T00:00:00", "2024-01-07T00:00:00"},
        {"0 0 * * sat-sun", "2024-01-06T00:00:00", "2024-01-07T00:00:00"},
        {"0 9,17 1-10/3 mar *", "2024-03-01T17:00:00", "2024-03-04T09:00:00"},
        {"0 0 13 * fri", "2024-01-12T00:00:00", "2024-01-13T00:00:00"},
        {"0 0 */2 * fri", "2024-01-05T00:00:00", "2024-01-19T00:00:00"},
        {"0 0 31 * *", "2024-01-31T00:00:00", "2024-03-31T00:00:00"},
        {"0 0 29 2 *", "2096-03-01T00:00:00", "2104-02-29T00:00:00"},
        {"@daily", "2024-02-28T12:00:00", "2024-02-29T00:00:00"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(SeamSchedule) schedule = seam_schedule_parse(cases[i][0], NULL);
        if (!schedule || seam_schedule_next(schedule, moment(cases[i][1])) != moment(cases[i][2]))
            fail_msg("\"%s\" after %s is not %s", cases[i][0], cases[i][1], cases[i][2]);
    }
}

static void test_refused(G_GNUC_UNUSED void **state) {
    static const char *const cases[][2] = {
        {"", "not a schedule"},        {"0", "not a schedule"},           {"0s", "not a schedule"},
        {"* * * *", "not a schedule"}, {"0 * * * * *", "not a schedule"}, {"60 * * * *", "no minute (0 to 59)"},
        {"*/0 * * * *", "no minute"},  {"0 5-2 * * *", "no hour"},        {"0 1, * * *", "no hour"},
        {"0 0 0 * *", "no day"},       {"0 0 * smarch *", "no month"},    {"0 0 * * *-3", "no weekday"},
        {"0 0 30 2 *", "never comes"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;
        g_autoptr(SeamSchedule) schedule = seam_schedule_parse(cases[i][0], &error);
        if (schedule || !strstr(error->message, cases[i][1]))
            fail_msg("\"%s\": got %s", cases[i][0], error ? error->message : "no error");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_next),
        cmocka_unit_test(test_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
