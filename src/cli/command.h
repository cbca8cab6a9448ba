/* What a command of the seam binary provides, and what it is given. commands.c lists them. */
#pragma once

#include "base/stop.h"
#include "config/config.h"
#include "state/state.h"

typedef enum {
    SEAM_EXIT_OK,
    SEAM_EXIT_FAILED,
    SEAM_EXIT_USAGE,
    SEAM_EXIT_ATTENTION, /* ran, but a table needs attention or differs */
} SeamExit;

/* What a command needs before it runs. */
typedef enum {
    SEAM_NEEDS_STATE_IF_ANY, /* the configuration, and the state unless seam has never run */
    SEAM_NEEDS_STATE,        /* the same, creating the state */
    SEAM_NEEDS_NOTHING,
} SeamNeeds;

typedef struct {
    const char *path, *from, *to; /* -c, --from and --to; each may be NULL */
    char **arguments;             /* what is left after the options; NULL-terminated */
    int argument_count;
    const SeamConfig *config;
    SeamState *state;
    const SeamStop *stop; /* requested by SIGTERM and SIGINT, if the command is `stoppable` */
    SeamExit exit;        /* a command that returns true may set this */
} SeamInvocation;

typedef struct {
    const char *name;
    const char *usage;       /* what follows the name */
    const char *summary;     /* for the list of commands */
    const char *description; /* lines for its own --help */
    const char *examples;    /* likewise, indented by two */
    /* May be NULL. Take text as G_OPTION_ARG_FILENAME, which keeps its bytes in any locale. */
    const GOptionEntry *options;
    int fewest_arguments, most_arguments;
    SeamNeeds needs;
    bool stoppable; /* it watches `stop`; otherwise a signal ends the process at once */
    /* Results go to standard output. The caller prints the error, and its class decides the exit status. */
    bool (*run)(SeamInvocation *call, GError **error);
} SeamCommand;

/* NULL-terminated, in the order of --help. */
extern const SeamCommand *const seam_commands[];

void seam_help_print(void);
void seam_help_print_command(const SeamCommand *command, const GOptionEntry *common_options);
