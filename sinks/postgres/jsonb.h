#pragma once

#include "base/bytes.h"

/* JSON text with its numbers as jsonb prints them: with no exponent, and no sign on zero. Borrows from either. */
SeamBytes seam_postgres_jsonb_numbers(SeamBytes json, SeamArena *arena);
