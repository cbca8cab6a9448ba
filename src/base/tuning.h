#pragma once

#include <glib.h>
#include <stdint.h>

/* A size that tests can shrink through the environment, to reach with few rows what takes millions otherwise. */
static inline int64_t seam_tuning(const char *variable, int64_t usual) {
    const char *text = g_getenv(variable);
    int64_t value = text ? g_ascii_strtoll(text, NULL, 10) : 0;
    return value > 0 ? value : usual;
}
