#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "base/log.h"
#include "base/spelling.h"
#include "cli/command.h"
#include "cli/signals.h"
#include "config/url.h"

static char *path, *from, *to;
static gboolean help;

static const GOptionEntry common_options[] = {
    {"config", 'c', 0, G_OPTION_ARG_FILENAME, &path, "the configuration file (default: seam.yaml)", "FILE"},
    {"from", 0, 0, G_OPTION_ARG_FILENAME, &from, "the source, in place of a file", "URL"},
    {"to", 0, 0, G_OPTION_ARG_FILENAME, &to, "the destination, in place of a file", "URL"},
    {"help", 'h', 0, G_OPTION_ARG_NONE, &help, "show this help", NULL},
    {NULL},
};

/* Every user of the machine can read a process's arguments. */
static void wipe_passwords(char **words) {
    for (; *words; words++)
        for (SeamSpan span = {0}; seam_url_next_password(*words, &span);)
            memset(*words + span.start, '*', span.end - span.start);
}

static const SeamCommand *find_command(const char *name, GError **error) {
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (const SeamCommand *const *command = seam_commands; *command; command++) {
        if (g_str_equal((*command)->name, name))
            return *command;
        g_ptr_array_add(names, (void *)(*command)->name);
    }
    g_autofree char *hint = seam_spelling_hint(name, names);
    seam_fail(error, SEAM_ERROR_USAGE, hint, "unknown command \"%s\"", name);
    return NULL;
}

static GOptionContext *option_context(const SeamCommand *command) {
    GOptionContext *context = g_option_context_new(NULL);
    g_option_context_set_help_enabled(context, false);
    g_option_context_set_ignore_unknown_options(context, !command);
    g_option_context_add_main_entries(context, common_options, NULL);
    if (command && command->options)
        g_option_context_add_main_entries(context, command->options, NULL);
    return context;
}

/* Takes out the options: with no command, only those that all commands share. */
static bool parse_options(const SeamCommand *command, char ***words, GError **error) {
    g_autoptr(GOptionContext) context = option_context(command);
    g_autoptr(GError) failure = NULL;
    if (g_option_context_parse_strv(context, words, &failure))
        return true;
    failure->message[0] = g_ascii_tolower(failure->message[0]);
    g_autofree char *hint = g_strdup_printf("See: seam %s%s--help", command ? command->name : "", command ? " " : "");
    return seam_fail(error, SEAM_ERROR_USAGE, hint, "%s", failure->message);
}

static bool take_arguments(const SeamCommand *command, char **words, SeamInvocation *call, GError **error) {
    /* GLib leaves the "--" in where something after it starts with a dash. */
    for (char **word = words; *word; word++)
        if (g_str_equal(*word, "--")) {
            g_free(*word);
            memmove(word, word + 1, (g_strv_length(word + 1) + 1) * sizeof *word);
            break;
        }
    call->arguments = words;
    call->argument_count = (int)g_strv_length(words);
    g_autofree char *hint = g_strdup_printf("Usage: seam %s %s", command->name, command->usage);
    if (call->argument_count > command->most_arguments)
        return seam_fail(error, SEAM_ERROR_USAGE, hint, "unexpected argument \"%s\"", words[command->most_arguments]);
    return call->argument_count >= command->fewest_arguments ||
           seam_fail(error, SEAM_ERROR_USAGE, hint, "an argument is missing");
}

static SeamConfig *load_config(GError **error) {
    if (!from && !to)
        return seam_config_load(path ? path : "seam.yaml", error);
    if (path)
        seam_fail(error, SEAM_ERROR_USAGE, "Use either the file or the two URLs.", "-c cannot go with --from or --to");
    else if (!from || !to)
        seam_fail(error, SEAM_ERROR_USAGE, "For example: --from postgres://app@db/shop --to sqlite:warehouse.db",
                  "%s needs %s as well", from ? "--from" : "--to", from ? "--to" : "--from");
    else
        return seam_config_from_urls(from, to, error);
    return NULL;
}

static bool invoke(const SeamCommand *command, SeamInvocation *call, GError **error) {
    g_autoptr(SeamConfig) config = NULL;
    g_autoptr(SeamState) state = NULL;
    if (command->stoppable)
        call->stop = seam_signals_watch();
    if (command->needs != SEAM_NEEDS_NOTHING) {
        if (!(call->config = config = load_config(error)))
            return false;
        bool opens = command->needs == SEAM_NEEDS_STATE || config->broker || seam_state_exists(config->state_dir);
        if (opens && !(call->state = state = seam_state_open_configured(config, error)))
            return false;
    }
    return command->run(call, error) && ((fflush(stdout) == 0 && !ferror(stdout)) || errno == EPIPE ||
                                         seam_fail_errno(error, "could not write to standard output"));
}

static bool dispatch(char ***words, SeamInvocation *call, GError **error) {
    if (!parse_options(NULL, words, error))
        return false;
    const char *name = (*words)[1];
    if (name && (g_str_equal(name, "--version") || g_str_equal(name, "-V"))) {
        puts("seam " SEAM_VERSION);
        return true;
    }
    if (name && g_str_equal(name, "help")) {
        help = true;
        name = (*words)[2];
    }
    if (!name) {
        seam_help_print();
        call->exit = help ? SEAM_EXIT_OK : SEAM_EXIT_USAGE;
        return true;
    }
    const SeamCommand *command = find_command(name, error);
    if (command && help) {
        seam_help_print_command(command, common_options);
        return true;
    }
    *call = (SeamInvocation){path, from, to};
    return command && parse_options(command, words, error) && take_arguments(command, *words + 2, call, error) &&
           invoke(command, call, error);
}

int main(G_GNUC_UNUSED int argc, char **argv) {
    g_auto(GStrv) words = g_strdupv(argv);
    wipe_passwords(argv);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);

    SeamInvocation call = {0};
    g_autoptr(GError) error = NULL;
    if (dispatch(&words, &call, &error))
        return (int)call.exit;
    fflush(stdout);
    seam_log_error(error);
    return seam_error_code(error) == SEAM_ERROR_USAGE ? SEAM_EXIT_USAGE : SEAM_EXIT_FAILED;
}
