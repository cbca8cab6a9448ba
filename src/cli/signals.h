/* Turns SIGTERM and SIGINT into a stop request. A second signal ends the process at once. */
#pragma once

#include "base/stop.h"

/* Called before any other thread starts, since threads inherit which signals are blocked. */
const SeamStop *seam_signals_watch(void);
