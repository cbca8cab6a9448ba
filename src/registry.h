/* The kinds of source, destination and broker that are built in. registry.c, outside src/, is the only file that names
 * them. */
#pragma once

#include "apply/sink.h"
#include "broker/broker.h"

/* The driver for a URL's scheme. An unknown one is an error of class USAGE that lists the known ones. */
const SeamSourceOps *seam_registry_source(const char *url, GError **error);
const SeamSinkOps *seam_registry_sink(const char *url, GError **error);
const SeamBrokerOps *seam_registry_broker(const char *url, GError **error);
