#include "base/log.h"

#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#include "base/format.h"

enum { SHORTEST_SECRET = 6, LONGEST_WORD = 10, USUAL_COLUMNS = 80 };

static const char erase_line[] = "\r\033[K";

static GMutex secrets_lock;
static GPtrArray *secrets; /* longest first, so that one inside another cannot leave a part of that showing */
static GRegex *credentials;

static GMutex output_lock;
static char *progress;
static bool show_times;

/* ---- Secrets. */

/* Masking "postgres" or "password" wherever it stands would garble messages, and the gaps would give the word away. */
static bool is_ordinary_word(const char *secret) {
    size_t length = strlen(secret);
    return length < SHORTEST_SECRET ||
           (length <= LONGEST_WORD && strspn(secret, "abcdefghijklmnopqrstuvwxyz") == length);
}

void seam_secret_add(const char *secret) {
    if (!secret || is_ordinary_word(secret))
        return;
    g_mutex_lock(&secrets_lock);
    if (!secrets)
        secrets = g_ptr_array_new();
    if (!g_ptr_array_find_with_equal_func(secrets, secret, g_str_equal, NULL)) {
        guint place = 0;
        while (place < secrets->len && strlen(secrets->pdata[place]) > strlen(secret))
            place++;
        g_ptr_array_insert(secrets, (int)place, g_strdup(secret));
    }
    g_mutex_unlock(&secrets_lock);
}

char *seam_redact(const char *text) {
    if (!text)
        return NULL;
    g_autoptr(GString) masked = g_string_new(text);
    g_mutex_lock(&secrets_lock);
    for (guint i = 0; secrets && i < secrets->len; i++)
        g_string_replace(masked, secrets->pdata[i], SEAM_MASK, 0);
    if (!credentials)
        credentials = g_regex_new("://[^\\s:/]*:\\K[^\\s/]*(?=@)|password=\\K[^\\s&\"]+", G_REGEX_CASELESS, 0, NULL);
    g_mutex_unlock(&secrets_lock);
    g_autofree char *valid = g_utf8_make_valid(masked->str, -1);
    char *safe = g_regex_replace_literal(credentials, valid, -1, 0, SEAM_MASK, 0, NULL);
    return safe ? safe : g_strdup(SEAM_MASK);
}

/* ---- Lines. */

/* Continuation lines are indented, so that text from a database cannot pass for a log line of its own. */
static void append_text(GString *line, const char *label, const char *text) {
    g_autofree char *safe = seam_redact(text);
    g_string_append(line, label);
    seam_format_lines(line, g_strchomp(safe), "       ");
    g_string_append_c(line, '\n');
}

static void write_entry(const char *label, const char *message, const char *hint) {
    char stamp[sizeof "2000-01-01T00:00:00Z "];
    struct tm fields;
    time_t now = time(NULL);
    size_t length = strftime(stamp, sizeof stamp, "%Y-%m-%dT%H:%M:%SZ ", gmtime_r(&now, &fields));
    g_autoptr(GString) entry = g_string_new_len(stamp, show_times ? (gssize)length : 0);
    append_text(entry, label, message);
    if (hint)
        append_text(entry, " hint: ", hint);

    g_mutex_lock(&output_lock);
    if (progress) {
        g_string_prepend(entry, erase_line);
        g_string_append(entry, progress);
    }
    (void)fputs(entry->str, stderr);
    g_mutex_unlock(&output_lock);
}

void seam_log_show_times(void) {
    show_times = true;
}

void seam_log_info(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    write_entry("", message, NULL);
}

void seam_log_warning(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    write_entry("warning: ", message, NULL);
}

void seam_log_error(const GError *error) {
    write_entry("error: ", error->message, seam_error_hint(error));
}

/* A line that wrapped could not be erased again. */
static char *fit_terminal(const char *line) {
    struct winsize size = {0};
    int columns = ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : USUAL_COLUMNS;
    char *fitted = seam_format_printable(line);
    while (seam_format_width(fitted) >= columns)
        *g_utf8_prev_char(fitted + strlen(fitted)) = '\0';
    return fitted;
}

void seam_log_progress(const char *line) {
    if (!isatty(STDERR_FILENO))
        return;
    g_mutex_lock(&output_lock);
    if (progress || line) {
        g_free(progress);
        progress = line ? fit_terminal(line) : NULL;
        (void)fprintf(stderr, "%s%s", erase_line, progress ? progress : "");
    }
    g_mutex_unlock(&output_lock);
}
