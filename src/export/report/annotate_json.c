#include <inttypes.h>

#include "export/json.h"
#include "export/report/annotate.h"

enum { JSON_ANNOTATE_VERSION = 1 };

static json_t *text_or_null(const char *text)
{
    return text && *text ? json_string(text) : json_null();
}

static json_t *address_json(uint64_t link_address)
{
    return json_sprintf("0x%" PRIx64, link_address);
}

static void put_cost(json_t *item, const struct cost *cost, bool has_calls)
{
    json_put_count(item, "own", cost->self);
    json_put_count(item, "total", cost->total);
    if (has_calls)
        json_put_count(item, "calls", cost->calls);
}

static void put_source(json_t *item, const struct annotated_source *source, bool has_calls)
{
    json_put(item, "path", text_or_null(source->path));
    json_put(item, "found_at", text_or_null(source->found_at));
    json_put(item, "fault", text_or_null(source->fault));
    json_put(item, "is_proven", json_boolean(source->is_proven));
    json_t *lines = json_put_array(item, "lines");
    VECTOR_EACH(line, &source->lines) {
        json_t *row = json_push_object(lines);
        json_put_count(row, "line", line->number);
        json_put(row, "text", line->text ? json_string(line->text) : json_null());
        json_put(row, "has_code", json_boolean(line->has_code));
        put_cost(row, &line->cost, has_calls);
    }
}

static void put_instruction(json_t *item, const struct annotated_instruction *instruction,
                            bool has_calls)
{
    json_put(item, "address", address_json(instruction->link_address));
    json_put_count(item, "size", instruction->size);
    json_put(item, "text", text_or_null(instruction->text));
    json_put(item, "piece", json_string(instruction->piece));
    json_put(item, "target", instruction->target ? address_json(instruction->target) : json_null());
    json_put(item, "target_name", text_or_null(instruction->target_name));
    json_put(item, "is_call", json_boolean(instruction->is_call));
    json_put(item, "is_jump_target", json_boolean(instruction->is_jump_target));
    put_cost(item, &instruction->cost, has_calls);
    json_t *places = json_put_array(item, "places");
    for (uint32_t i = 0; i < instruction->place_count; i++) {
        json_t *place = json_push_object(places);
        json_put(place, "function", json_string(instruction->places[i].function));
        json_put(place, "file", text_or_null(instruction->places[i].file));
        json_put_count(place, "line", instruction->places[i].line);
    }
}

static void put_annotation(json_t *item, const struct annotation *annotation,
                           const struct annotate_report *report)
{
    bool has_calls = profile_counts_calls(report->overview.selection->profile);
    json_put(item, "name", json_string(annotation->name));
    json_put(item, "binary", json_string(annotation->binary));
    json_put_language(item, annotation->language);
    json_put(item, "is_inlined", json_boolean(annotation->is_inlined));
    put_cost(item, &annotation->cost, has_calls);
    if (report->options.shows_source) {
        json_t *sources = json_put_array(item, "sources");
        VECTOR_EACH(source, &annotation->sources)
            put_source(json_push_object(sources), source, has_calls);
    }
    if (report->options.shows_code) {
        json_put(item, "code_fault", text_or_null(annotation->code_fault));
        json_t *instructions = json_put_array(item, "instructions");
        VECTOR_EACH(instruction, &annotation->instructions)
            put_instruction(json_push_object(instructions), instruction, has_calls);
    }
}

void annotate_write_json(FILE *stream, const struct annotate_report *report)
{
    json_auto_t *document = json_object();
    json_put_count(document, "version", JSON_ANNOTATE_VERSION);
    json_put_overview(document, &report->overview);
    struct json_writer writer = json_write_head(stream, document);
    json_write_list(&writer, "functions");
    VECTOR_EACH(annotation, &report->annotations) {
        json_auto_t *item = json_object();
        put_annotation(item, annotation, report);
        json_write_item(&writer, item);
    }
    json_write_end(&writer);
}
