/* Finds what a mistyped name was meant to be. */
#pragma once

#include <glib.h>

/* A hint that names the nearest of `names` (strings), or lists them if they are few and none is near. NULL if there
 * are none. */
char *seam_spelling_hint(const char *typed, const GPtrArray *names);
