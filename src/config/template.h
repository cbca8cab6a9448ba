/* The commented seam.yaml that `seam init` writes. */
#pragma once

#include "config/config.h"

/* For the first source and destination of `config`. `description` is the source driver's, and may be NULL. Passwords
 * become variables, whose names are added to `variables` (of strings that it owns). */
char *seam_template_write(const SeamConfig *config, const GPtrArray *tables, const char *description,
                          GPtrArray *variables);
