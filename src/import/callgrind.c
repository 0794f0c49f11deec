/* Callgrind's format, which Cachegrind, Xdebug, pyprof2calltree and others write too. Lines such as
 * "fn=NAME" say where the lines of costs after them belong. */
#include <ctype.h>
#include <inttypes.h>

#include "base/id_map.h"
#include "import/call_flow.h"
#include "import/callgrind_events.h"

enum { MOST_POSITIONS = 8, SHOWN_SIZE = 40 };
enum { NAME_COST = 64, FUNCTION_COST = 256, SITE_COST = 192, EVENT_COST = 16 };

enum name_kind { OBJECT, SOURCE, FUNCTION, NAME_KINDS };

/* Each name is a text of the transcript, or NULL. */
struct names {
    const char *of[NAME_KINDS];
};

struct reader {
    struct transcript transcript;
    struct callgrind_events events;
    ID_MAP(const char *) compressed[NAME_KINDS];
    VECTOR(struct names) functions;
    VECTOR(struct flow_site) sites;
    struct map texts, pairs, function_numbers, site_numbers;

    struct names here, called;
    uint32_t function; /* the one of the last "fn=", or MAP_ABSENT */
    uint32_t callee;   /* FLOW_SELF, unless the last line was "calls=" */
    uint64_t positions[MOST_POSITIONS];
    size_t position_count, line_position; /* the second may be no position */

    struct profile_thread thread;
    uint64_t declared_total; /* of the first event, by all lines of "totals:" */
    bool has_calls, awaits_totals;
};

static void reader_deinit(struct reader *reader)
{
    for (enum name_kind kind = 0; kind < NAME_KINDS; kind++)
        id_map_deinit(&reader->compressed[kind]);
    vector_deinit(&reader->functions);
    vector_deinit(&reader->sites);
    map_deinit(&reader->texts);
    map_deinit(&reader->pairs);
    map_deinit(&reader->function_numbers);
    map_deinit(&reader->site_numbers);
    callgrind_events_deinit(&reader->events);
    transcript_deinit(&reader->transcript);
}

static void spend(struct reader *reader, uint64_t bytes)
{
    budget_spend(&reader->transcript.import->budget, bytes);
}

static uint32_t number_of(struct reader *reader, const char *text)
{
    return map_intern(&reader->texts, (uintptr_t)text, reader->texts.count);
}

static uint32_t pair_of(struct reader *reader, uint32_t first, uint32_t second)
{
    return map_intern(&reader->pairs, map_pair(first, second), reader->pairs.count);
}

static uint32_t function_of(struct reader *reader, struct names names)
{
    uint32_t home =
        pair_of(reader, number_of(reader, names.of[OBJECT]), number_of(reader, names.of[SOURCE]));
    return vector_intern(&reader->functions, &reader->function_numbers,
                         map_pair(home, number_of(reader, names.of[FUNCTION])),
                         (spend(reader, FUNCTION_COST), names));
}

/* Valgrind has "???" for what it does not know. */
static const char *known_or(const char *name, const char *otherwise)
{
    return name && *name && strcmp(name, "???") != 0 ? name : otherwise;
}

/* Without objects, source files keep apart the functions that share a name. Our export has a
 * language in the place of an object. */
static struct profile_binary binary_of(const struct names *names)
{
    const char *source = known_or(names->of[SOURCE], "[unknown]");
    const char *object = names->of[OBJECT] ? known_or(names->of[OBJECT], "[unknown]") : source;
    for (enum language language = LANGUAGE_NONE + 1; language < LANGUAGES; language++)
        if (strcmp(object, language_names[language].name) == 0)
            return (struct profile_binary){PROFILE_BINARY_SOURCE, source, "", .language = language};
    bool is_kernel = strcmp(object, "[kernel]") == 0;
    return (struct profile_binary){is_kernel ? PROFILE_BINARY_KERNEL : PROFILE_BINARY_UNKNOWN,
                                   object, ""};
}

static struct flow_site new_site(struct reader *reader, uint32_t line)
{
    struct transcript *transcript = &reader->transcript;
    const struct names *names = &reader->functions.items[reader->function];
    const char *name = known_or(names->of[FUNCTION], "[unknown]");
    spend(reader, SITE_COST + EVENT_COST * reader->events.all.count);
    struct flow_site site = {reader->function, reader->callee, PROFILE_NO_FRAME,
                             transcript_marked_ending(transcript, name)};
    struct profile_line_text text = {name, known_or(reader->here.of[SOURCE], ""), line};
    if (!site.ending && strcmp(name, "[root]") != 0)
        site.frame = transcript_frame(transcript, transcript_binary(transcript, binary_of(names)),
                                      0, &text, 1);
    return site;
}

static uint32_t site_at(struct reader *reader, uint32_t line)
{
    uint32_t place = pair_of(reader, number_of(reader, reader->here.of[SOURCE]), line);
    uint64_t key = map_pair(pair_of(reader, reader->function, reader->callee), place);
    return vector_intern(&reader->sites, &reader->site_numbers, key, new_site(reader, line));
}

/* A number; or "+N", "-N" or "*", which are relative to the last. */
static bool read_position(const char **text, uint64_t *position)
{
    const char *at = *text + strspn(*text, " \t");
    char sign = *at, *end = (char *)at + 1;
    at += sign == '+' || sign == '-';
    if (sign != '*' && !isdigit((uint8_t)*at))
        return false;
    uint64_t number = sign == '*' ? 0 : strtoull(at, &end, at[1] == 'x' ? 16 : 10);
    *position = isdigit((uint8_t)sign) ? number : *position + (sign == '-' ? -number : number);
    *text = end;
    return !*end || isblank((uint8_t)*end);
}

static struct error *read_costs(struct reader *reader, const char *text)
{
    if (!reader->events.columns.count)
        return error_new("costs come before the line 'events:'");
    for (size_t i = 0; i < reader->position_count; i++)
        if (!read_position(&text, &reader->positions[i]))
            return error_new("it lacks a position that 'positions:' has named");
    if (reader->function == MAP_ABSENT)
        reader->function = function_of(reader, reader->here);
    uint64_t line =
        reader->line_position < MOST_POSITIONS ? reader->positions[reader->line_position] : 0;
    uint32_t site = site_at(reader, line <= INT32_MAX ? line : 0);
    bool is_call = reader->callee != FLOW_SELF;
    reader->callee = FLOW_SELF;
    return callgrind_events_add(&reader->events, site, is_call, text);
}

/* "NAME"; "(ID) NAME", which defines the ID; or "(ID)". */
static struct error *read_name(struct reader *reader, enum name_kind kind, char *text,
                               const char **name)
{
    size_t digits = *text == '(' ? strspn(text + 1, "0123456789") : 0;
    if (!digits || text[1 + digits] != ')') {
        *name = transcript_text(&reader->transcript, text);
        return NULL;
    }
    uint64_t id = strtoull(text + 1, NULL, 10);
    const char *spelled = lines_trimmed(text + digits + strlen("()"));
    const char **known = id_map_intern(&reader->compressed[kind], id,
                                       (spend(reader, NAME_COST), (const char *)NULL));
    if (*spelled)
        *known = transcript_text(&reader->transcript, spelled);
    *name = *known;
    return *name ? NULL : error_new("the name (%" PRIu64 ") has not been defined", id);
}

/* The callee's object and file are the caller's, unless they were given for this very call. */
static struct error *read_call(struct reader *reader)
{
    struct names names = reader->called;
    if (!names.of[FUNCTION])
        return error_new("'calls=' comes before any 'cfn='");
    names.of[OBJECT] = names.of[OBJECT] ?: reader->here.of[OBJECT];
    names.of[SOURCE] = names.of[SOURCE] ?: reader->here.of[SOURCE];
    reader->callee = function_of(reader, names);
    reader->called.of[OBJECT] = reader->called.of[SOURCE] = NULL;
    reader->has_calls = true;
    return NULL;
}

static struct error *read_assignment(struct reader *reader, const char *key, char *value)
{
    enum role { HERE, CALLED, JUMPED_TO };
    static const struct {
        const char *key;
        enum role role;
        enum name_kind kind;
    } keys[] = {
        {"fn", HERE, FUNCTION}, {"cfn", CALLED, FUNCTION}, {"jfn", JUMPED_TO, FUNCTION},
        {"fl", HERE, SOURCE},   {"cfl", CALLED, SOURCE},   {"jfi", JUMPED_TO, SOURCE},
        {"fi", HERE, SOURCE},   {"cfi", CALLED, SOURCE},   {"fe", HERE, SOURCE},
        {"ob", HERE, OBJECT},   {"cob", CALLED, OBJECT},   {"frfn", JUMPED_TO, FUNCTION},
    };
    if (strcmp(key, "calls") == 0)
        return read_call(reader);
    struct names ignored, *roles[] = {&reader->here, &reader->called, &ignored};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (strcmp(key, keys[i].key) == 0)
            TRY(read_name(reader, keys[i].kind, value, &roles[keys[i].role]->of[keys[i].kind]));
    if (strcmp(key, "fn") == 0) {
        reader->function = function_of(reader, reader->here);
        reader->called = (struct names){0};
    }
    return NULL;
}

static struct error *read_position_names(struct reader *reader, char *text)
{
    reader->position_count = 0;
    reader->line_position = MOST_POSITIONS;
    for (char *word, *rest; (word = strtok_r(text, " \t", &rest)); text = NULL) {
        if (reader->position_count == MOST_POSITIONS)
            return error_new("it has more than %d positions", MOST_POSITIONS);
        if (strcmp(word, "line") == 0)
            reader->line_position = reader->position_count;
        reader->position_count++;
    }
    return NULL;
}

static struct error *read_header(struct reader *reader, const char *key, char *value)
{
    struct transcript *transcript = &reader->transcript;
    if (!strcmp(key, "events"))
        return callgrind_events_list(&reader->events, value);
    if (!strcmp(key, "positions"))
        return read_position_names(reader, value);
    if (!strcmp(key, "version") && strtoul(value, NULL, 10) > 1)
        return error_new("only version 1 of Callgrind's format is read");
    if (!strcmp(key, "event")) {
        callgrind_events_describe(&reader->events, value);
    } else if (!strcmp(key, "cmd") && *value) {
        transcript->origin.command = transcript_text(transcript, value);
        transcript->origin.command_is_path = false;
    } else if (!strcmp(key, "pid")) {
        reader->thread.pid = reader->thread.tid = strtoul(value, NULL, 10);
    } else if (!strcmp(key, "creator")) { /* those that end each part with its totals */
        reader->awaits_totals =
            !strncmp(value, "callgrind-", strlen("callgrind-")) || !strcmp(value, "backstay");
    } else if (!strcmp(key, "totals")) {
        reader->declared_total += strtoull(value, NULL, 10);
        reader->awaits_totals = false;
    }
    return NULL;
}

static struct error *read_line(struct reader *reader, char *line)
{
    line = lines_trimmed(line);
    if (isdigit((uint8_t)*line) || *line == '+' || *line == '-' || *line == '*')
        return read_costs(reader, line);
    /* Xdebug draws a rule between the runs that it appends. */
    if (!*line || *line == '#' || !strncmp(line, "====", strlen("====")))
        return NULL;
    if (reader->callee != FLOW_SELF)
        return error_new("the line after 'calls=' must have the call's cost");
    size_t length = strspn(line, "abcdefghijklmnopqrstuvwxyz");
    char mark = line[length];
    if (!length || (mark != '=' && mark != ':'))
        return error_new("'%.*s' is no line of Callgrind's format", SHOWN_SIZE, line);
    line[length] = '\0';
    return (mark == '=' ? read_assignment : read_header)(reader, line,
                                                         lines_trimmed(line + length + 1));
}

bool import_is_callgrind(const struct lines *lines)
{
    AUTO_FREE char *start = xstrdup(lines_ahead(lines));
    for (char *rest = start, *line; (line = strsep(&rest, "\r\n"));) {
        line = lines_trimmed(line);
        bool has_events = !strncmp(line, "events:", strlen("events:")) && !strchr(line, ';') &&
                          !isdigit((uint8_t)*lines_trimmed(line + strlen("events:")));
        if (has_events || !strcmp(line, "# callgrind format") ||
            !strncmp(line, "fn=(1) ", strlen("fn=(1) ")))
            return true;
    }
    return false;
}

static void check_totals(struct reader *reader)
{
    const struct callgrind_event *first = reader->events.all.items;
    uint64_t declared = import_unit_convert(first->unit, reader->declared_total);
    if (reader->awaits_totals)
        transcript_warn(&reader->transcript,
                        "the file is truncated: it lacks its last line, 'totals:'");
    else if (declared && declared != first->self_total)
        transcript_warn(&reader->transcript,
                        "the costs of %s add up to %" PRIu64 ", but 'totals:' says %" PRIu64,
                        first->name, first->self_total, declared);
}

static struct error *finish(struct reader *reader)
{
    struct transcript *transcript = &reader->transcript;
    if (!reader->events.all.count)
        return error_new("it is in Callgrind's format, but has no line 'events:'");
    check_totals(reader);
    VECTOR_EACH(site, &reader->sites)
        if (!reader->has_calls)
            site->ending = transcript_ending(transcript, ending_reason(ENDING_NO_STACK));
    struct flow_graph graph = {reader->sites.items, reader->sites.count, reader->functions.count,
                               transcript_thread(transcript, reader->thread)};
    VECTOR_EACH(event, &reader->events.all) {
        uint16_t metric = event - reader->events.all.items;
        vector_fill_to(&event->costs, graph.site_count);
        TRY(call_flow_add_samples(transcript, &graph, metric, event->costs.items));
        vector_deinit(&event->costs);
    }
    return transcript_write(transcript);
}

struct error *import_callgrind(struct import *import, struct lines *lines)
{
    AUTO(reader_deinit)
    struct reader reader = {.events = {&reader.transcript},
                            .function = MAP_ABSENT,
                            .callee = FLOW_SELF,
                            .position_count = 1,
                            .thread = {.process_name = "", .name = ""}};
    transcript_init(&reader.transcript, import, "Callgrind");
    for (;;) {
        char *line;
        TRY(lines_next(lines, &line));
        if (!line)
            return finish(&reader);
        TRY(error_wrap(read_line(&reader, line), "line %zu", lines->number));
        TRY(transcript_check(&reader.transcript));
    }
}
