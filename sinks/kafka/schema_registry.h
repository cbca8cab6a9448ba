/* Confluent's Schema Registry, or a server that speaks its API. */
#pragma once

#include "base/json.h"
#include "base/stop.h"

/* Registers an Avro schema under the subject, which is safe to repeat, and gives its id. */
bool seam_schema_registry_add(const char *url, const char *subject, const json_t *schema, const SeamStop *stop,
                              uint32_t *id, GError **error);
bool seam_schema_registry_check(const char *url, const SeamStop *stop, GError **error);
