/* ${NAME} in the configuration's values. */
#pragma once

#include "base/error.h"

/* Replaces each ${NAME} from the environment, and $${ with ${. A variable that is the whole password of a URL is
 * percent-encoded as needed. An unset one is an error of class USAGE. */
char *seam_variables_expand(const char *text, GError **error);
