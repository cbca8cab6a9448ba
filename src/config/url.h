/* The passwords in URLs. GUri refuses what drivers accept (several hosts, a raw "@" in a password), and a password
 * must be found above all in a URL that is wrong, so this only looks for them; drivers parse the rest. */
#pragma once

#include "base/error.h"

typedef struct {
    size_t start, end;
} SeamSpan;

/* Moves `span`, zeroed at first, to the next password: the user's, then each parameter like ?password=. */
bool seam_url_next_password(const char *url, SeamSpan *span);
/* Percent-encodes what would end a password early. A password that is encoded already stays as it is. */
char *seam_url_encode_password(const char *password);
/* The URL as drivers get it, its passwords encoded and registered as secrets. Errors are of class USAGE. */
char *seam_url_accept(const char *url, GError **error);
