#include "import/pprof_tables.h"

#include <inttypes.h>

#include "base/text.h"
#include "binary/debug/demangle.h"
#include "import/pprof_fields.h"
#include "profile/format.h"
#include "profile/pprof.pb-c.h"

enum { MOST_TYPES = 256, LARGEST_FIELD = 4 << 20 };
enum { COST_PER_BYTE = 16 }; /* of a field, in memory */

struct pprof_mapping {
    uint64_t start, limit, file_offset;
    int64_t path, build_id;
};

struct pprof_function {
    int64_t name, symbol, file;
};

struct pprof_line {
    uint64_t function_id;
    int64_t number;
};

struct pprof_location {
    uint64_t mapping_id, address;
    size_t first_line, line_count; /* the innermost first */
    bool is_placed;
    struct pprof_place place;
};

void pprof_tables_deinit(struct pprof_tables *tables)
{
    vector_deinit(&tables->strings);
    vector_deinit(&tables->types);
    id_map_deinit(&tables->mappings);
    id_map_deinit(&tables->functions);
    id_map_deinit(&tables->locations);
    vector_deinit(&tables->lines);
    arena_deinit(&tables->texts);
}

static void free_part(Pprof__Profile **part)
{
    if (*part)
        pprof__profile__free_unpacked(*part, NULL);
}

static struct error *take_location(struct pprof_tables *tables, const Pprof__Location *location)
{
    if (location->n_lines > FORMAT_MAX_LINES)
        return error_new("a location has more than %d lines", FORMAT_MAX_LINES);
    if (id_map_find(&tables->locations, location->id))
        return error_new("two locations have the ID %" PRIu64, location->id);
    id_map_intern(&tables->locations, location->id,
                  (struct pprof_location){location->mapping_id, location->address,
                                          tables->lines.count, location->n_lines});
    for (size_t i = 0; i < location->n_lines; i++)
        vector_push(&tables->lines, (struct pprof_line){location->lines[i]->function_id,
                                                        location->lines[i]->number});
    return NULL;
}

/* The part has one field. */
static struct error *take_part(struct pprof_tables *tables, const Pprof__Profile *part)
{
    const Pprof__Type *type = part->n_sample_types ? *part->sample_types : NULL;
    const Pprof__Mapping *mapping = part->n_mappings ? *part->mappings : NULL;
    const Pprof__Function *function = part->n_functions ? *part->functions : NULL;
    if (type)
        vector_push(&tables->types, (struct pprof_type){type->name, type->unit});
    if (mapping)
        id_map_intern(&tables->mappings, mapping->id,
                      (struct pprof_mapping){mapping->start, mapping->limit, mapping->file_offset,
                                             mapping->path, mapping->build_id});
    if (function)
        id_map_intern(&tables->functions, function->id,
                      (struct pprof_function){function->name, function->symbol, function->file});
    if (part->period_type)
        tables->period_type = (struct pprof_type){part->period_type->name, part->period_type->unit};
    tables->period = part->period ?: tables->period;
    tables->default_type = part->default_sample_type ?: tables->default_type;
    tables->start_unix_ns = part->start_unix_ns ?: tables->start_unix_ns;
    tables->duration_ns = part->duration_ns ?: tables->duration_ns;
    if (tables->types.count > MOST_TYPES)
        return error_new("it has more than %d sample types", MOST_TYPES);
    return part->n_locations ? take_location(tables, *part->locations) : NULL;
}

static struct error *take_field(struct pprof_tables *tables, const struct pprof_field *field)
{
    size_t size = cursor_left(&field->whole);
    if (size > LARGEST_FIELD)
        return error_new("it is larger than %d MiB", LARGEST_FIELD >> 20);
    if (field->number == PPROF_SAMPLE || field->number > PPROF_LAST_FIELD)
        return NULL;
    struct budget *budget = &tables->transcript->import->budget;
    budget_spend(budget, COST_PER_BYTE * size);
    TRY(budget_check(budget));
    if (field->number == PPROF_STRING) {
        size_t length = MIN(cursor_left(&field->body), FORMAT_MAX_TEXT_SIZE);
        vector_push(&tables->strings,
                    arena_text(&tables->texts, (const char *)field->body.at, length));
        return NULL;
    }
    AUTO(free_part) Pprof__Profile *part = pprof__profile__unpack(NULL, size, field->whole.at);
    return part ? take_part(tables, part) : error_new("it is corrupt");
}

struct error *pprof_tables_read(struct pprof_tables *tables, struct cursor file)
{
    for (const uint8_t *start = file.at; cursor_left(&file);) {
        struct pprof_field field;
        bool is_sound = pprof_field_read(&file, &field);
        if (file.failed)
            return error_new("it is in pprof's format, but is truncated");
        TRY(error_wrap(is_sound ? take_field(tables, &field) : error_new("it is corrupt"),
                       "pprof's field at byte %td", field.whole.at - start));
    }
    if (!tables->strings.count || !tables->types.count)
        return error_new("it starts as pprof's format does, but has no %s",
                         tables->strings.count ? "sample types" : "strings");
    return NULL;
}

const char *pprof_tables_string(struct pprof_tables *tables, int64_t index)
{
    bool exists = (uint64_t)index < tables->strings.count;
    tables->lacks_a_string |= !exists;
    return exists ? tables->strings.items[index] : "";
}

/* Only in a mapping of all memory, as our export writes it, are addresses link-time ones. */
static struct profile_binary binary_of(struct pprof_tables *tables,
                                       const struct pprof_mapping *mapping)
{
    const char *path = pprof_tables_string(tables, mapping->path);
    const char *build_id = pprof_tables_string(tables, mapping->build_id);
    if (strncmp(path, "[kernel", strlen("[kernel")) == 0)
        return (struct profile_binary){PROFILE_BINARY_KERNEL, "[kernel]", ""};
    if (*build_id && !mapping->start && !mapping->file_offset && mapping->limit == UINT64_MAX)
        return (struct profile_binary){PROFILE_BINARY_ELF, path, build_id};
    return (struct profile_binary){PROFILE_BINARY_UNKNOWN, *path ? path : "[unknown]", ""};
}

static struct error *name_line(struct pprof_tables *tables, const struct pprof_line *line,
                               struct profile_line_text *text)
{
    const struct pprof_function *function = id_map_find(&tables->functions, line->function_id);
    if (!function && line->function_id)
        return error_new("it has no function with the ID %" PRIu64, line->function_id);
    static const struct pprof_function no_function;
    function = function ?: &no_function;
    const char *name = pprof_tables_string(tables, function->name ?: function->symbol);
    AUTO_FREE char *plain =
        name[0] == '_' && (name[1] == 'Z' || name[1] == 'R') ? demangle(name) : NULL;
    *text = (struct profile_line_text){
        plain   ? transcript_text(tables->transcript, plain)
        : *name ? name
                : "[unknown]",
        pprof_tables_string(tables, function->file),
        line->number > 0 && line->number <= UINT32_MAX ? line->number : 0,
    };
    return NULL;
}

static struct error *place_location(struct pprof_tables *tables, struct pprof_location *location)
{
    static const struct pprof_mapping no_mapping;
    const struct pprof_mapping *mapping =
        id_map_find(&tables->mappings, location->mapping_id) ?: &no_mapping;
    struct profile_binary binary = binary_of(tables, mapping);
    uint64_t address =
        location->address ? location->address - mapping->start + mapping->file_offset : 0;
    struct profile_line_text lines[FORMAT_MAX_LINES];
    size_t count = location->line_count;
    for (size_t i = 0; i < count; i++)
        TRY(name_line(tables, &tables->lines.items[location->first_line + i],
                      &lines[count - 1 - i]));
    AUTO_FREE char *by_address = NULL;
    if (!count) {
        by_address = xformat("%s+0x%" PRIx64, text_base_name(binary.path), address);
        lines[count++] = (struct profile_line_text){by_address, ""};
        tables->nameless_count++;
    }
    struct transcript *transcript = tables->transcript;
    transcript->origin.sees_kernel |= binary.kind == PROFILE_BINARY_KERNEL;
    location->is_placed = true;
    location->place = (struct pprof_place){PROFILE_NO_FRAME,
                                           transcript_marked_ending(transcript, lines->function)};
    if (!location->place.ending)
        location->place.frame = transcript_frame(transcript, transcript_binary(transcript, binary),
                                                 address, lines, count);
    return transcript_check(transcript);
}

struct error *pprof_tables_place(struct pprof_tables *tables, uint64_t location_id,
                                 struct pprof_place *place)
{
    struct pprof_location *location = id_map_find(&tables->locations, location_id);
    if (!location)
        return error_new("it has no location with the ID %" PRIu64, location_id);
    if (!location->is_placed)
        TRY(place_location(tables, location));
    *place = location->place;
    return NULL;
}
