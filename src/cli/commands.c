#include "cli/command.h"

/* One line per command, in the order of --help: each names a constant that its file defines. */
#define COMMANDS(X)                                                                                                    \
    X(seam_command_init)                                                                                               \
    X(seam_command_check)                                                                                              \
    X(seam_command_run)                                                                                                \
    X(seam_command_capture)                                                                                            \
    X(seam_command_apply)                                                                                              \
    X(seam_command_status)                                                                                             \
    X(seam_command_verify)                                                                                             \
    X(seam_command_tail)                                                                                               \
    X(seam_command_log)                                                                                                \
    X(seam_command_resync)                                                                                             \
    X(seam_command_pause)                                                                                              \
    X(seam_command_resume)                                                                                             \
    X(seam_command_drop)

#define DECLARE(command) extern const SeamCommand command;
#define ADDRESS(command) &(command),
COMMANDS(DECLARE)

const SeamCommand *const seam_commands[] = {COMMANDS(ADDRESS) NULL};
