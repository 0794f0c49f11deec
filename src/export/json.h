/* What the JSON report and the page share: a few helpers over Jansson, and the overview. Running
 * out of memory ends backstay, as everywhere. */
#pragma once

#include <jansson.h>

#include "export/overview.h"

/* Takes the value's reference. */
void json_put(json_t *object, const char *key, json_t *value);
void json_push(json_t *array, json_t *value);

void json_put_count(json_t *object, const char *key, uint64_t count);

/* A ratio of 0 is unknown, and is written as null. */
void json_put_ratio(json_t *object, const char *key, double ratio);

/* Any bytes, made printable. */
json_t *json_text(const char *text);

/* Appends an empty object to the array, and returns it. The array owns it. */
json_t *json_push_object(json_t *array);

/* Adds an empty member to the object, and returns it. The object owns it. */
json_t *json_put_array(json_t *object, const char *key);
json_t *json_put_object(json_t *object, const char *key);

/* Adds "recording", "tracing", "selection", "trust" and "threads", as docs/reports.md describes
 * them. */
void json_put_overview(json_t *document, const struct overview *overview);
