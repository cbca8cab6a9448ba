#include <stdio.h>

#include "cli/command.h"

void seam_help_print(void) {
    puts("seam keeps warehouses in step with PostgreSQL and MySQL databases.\n"
         "\n"
         "Usage: seam COMMAND [OPTIONS]\n"
         "\n"
         "Commands:");
    for (const SeamCommand *const *command = seam_commands; *command; command++)
        printf("  %-9s %s\n", (*command)->name, (*command)->summary);
    puts("\n"
         "Commands read ./seam.yaml, or -c FILE, or --from URL --to URL.\n"
         "\n"
         "Examples:\n"
         "  seam run --from postgres://app@db/shop --to sqlite:warehouse.db    # no file needed\n"
         "  seam init --from mysql://app@db/shop --to postgres://loader@dwh/analytics\n"
         "  seam check && seam run\n"
         "  seam status\n"
         "\n"
         "Exit status: 0 fine, 1 failed, 2 wrong usage or configuration, 3 a table needs attention.\n"
         "See also: seam COMMAND --help, seam --version");
}

static void print_options(const GOptionEntry *option) {
    for (; option && option->long_name; option++) {
        g_autoptr(GString) names = g_string_new(NULL);
        if (option->short_name)
            g_string_printf(names, "-%c, ", option->short_name);
        g_string_append_printf(names, "--%s %s", option->long_name,
                               option->arg_description ? option->arg_description : "");
        printf("  %-19s %s\n", names->str, option->description);
    }
}

void seam_help_print_command(const SeamCommand *command, const GOptionEntry *common_options) {
    printf("Usage: seam %s%s%s\n\n%s\n\nOptions:\n", command->name, *command->usage ? " " : "", command->usage,
           command->description);
    print_options(command->options);
    print_options(common_options);
    printf("\nExamples:\n%s\n", command->examples);
}
