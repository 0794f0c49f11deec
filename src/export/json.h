/* What the writers of JSON share: a few helpers over Jansson, and the overview. */
#pragma once

#include <jansson.h>

#include "export/overview.h"

/* Call it once, before any use of Jansson, which would otherwise leave out what it has no memory
 * for. */
void json_end_when_out_of_memory(void);

/* Takes the value's reference. */
void json_put(json_t *object, const char *key, json_t *value);
void json_push(json_t *array, json_t *value);

void json_put_count(json_t *object, const char *key, uint64_t count);

/* Adds the member "language", unless there is none. */
void json_put_language(json_t *object, enum language language);

/* A ratio of 0 is unknown, and is written as null. */
void json_put_ratio(json_t *object, const char *key, double ratio);

/* Any bytes, made printable. */
json_t *json_text(const char *text);

/* Appends an empty object to the array, and returns it. The array owns it. */
json_t *json_push_object(json_t *array);

/* Adds an empty member to the object, and returns it. The object owns it. */
json_t *json_put_array(json_t *object, const char *key);
json_t *json_put_object(json_t *object, const char *key);

/* Writes a document whose lists may be too long to hold in memory: its other members, then each
 * list an item at a time, then its end. */
struct json_writer {
    FILE *stream;
    bool is_in_list, has_items;
};

/* The head must have members. */
struct json_writer json_write_head(FILE *stream, const json_t *head);
void json_write_list(struct json_writer *writer, const char *key);
void json_write_item(struct json_writer *writer, const json_t *item);
void json_write_end(struct json_writer *writer);

/* Adds "recording", "tracing", "selection", "trust" and "threads", as docs/internals/json.md
 * describes them. */
void json_put_overview(json_t *document, const struct overview *overview);
