#include "view/scene.h"

#include "base/text.h"

void scene_init(struct scene *scene, const struct filter *filter,
                const struct originals_options *originals)
{
    *scene = (struct scene){.originals = originals, .version = 1, .filter = filter_copy(filter)};
    if (!filter->insists_on_frames)
        scene->filter.frames = FRAMES_MIXED;
}

static void close_annotator(struct scene *scene)
{
    annotator_close(scene->annotating.annotator);
    selection_deinit(&scene->annotating.selection);
    memset(&scene->annotating, 0, sizeof scene->annotating);
}

static void forget_overview(struct scene *scene)
{
    if (scene->has_overview)
        overview_deinit(&scene->overview);
    scene->has_overview = false;
}

static void forget_figures(struct scene *scene)
{
    scene_search_anew(scene);
    flat_deinit(&scene->functions);
    scene->has_functions = false;
    close_annotator(scene);
    free(scene->fault);
    scene->fault = NULL;
    scene->version++;
}

void scene_hide(struct scene *scene, const char *fault)
{
    forget_figures(scene);
    forget_overview(scene);
    slice_deinit(&scene->slice);
    scene->profile = NULL;
    scene->fault = xstrdup(fault);
}

void scene_deinit(struct scene *scene)
{
    scene_hide(scene, "");
    filter_deinit(&scene->filter);
    string_pool_deinit(&scene->texts);
    free(scene->fault);
    free(scene->notice);
}

static struct error *apply_filter(struct scene *scene)
{
    const struct selection *selection = slice_selection(&scene->slice);
    uint16_t metric = selection->metric;
    enum frames_shown frames = selection->frames;
    forget_figures(scene);
    struct error *error = slice_update(&scene->slice, scene->profile, &scene->filter);
    selection = slice_selection(&scene->slice);
    if (error || selection->metric != metric || selection->frames != frames)
        forget_overview(scene);
    if (error) {
        AUTO_FREE char *text = error_text(error);
        scene->fault = text_printable(text);
    }
    return error;
}

struct error *scene_show(struct scene *scene, const struct profile *profile, uint64_t start_ns)
{
    scene->profile = profile;
    scene->start_ns = start_ns;
    uint64_t end_ns = start_ns + MAX(profile->totals.duration_ns, 1);
    VECTOR_EACH(sample, &profile->samples)
        end_ns = MAX(end_ns, sample->time_ns + 1);
    scene->end_ns = end_ns;
    return apply_filter(scene);
}

void scene_refilter(struct scene *scene, struct filter filter)
{
    struct filter old = scene->filter;
    bool did_fit = !scene->fault;
    close_annotator(scene);
    scene->filter = filter;
    struct error *error = scene->profile ? apply_filter(scene) : NULL;
    if (error && did_fit) {
        scene_tell(scene, "%s", scene->fault);
        scene->filter = old;
        old = filter;
        error_free(apply_filter(scene));
    }
    error_free(error);
    filter_deinit(&old);
}

void scene_set_pattern(struct scene *scene, enum filter_kind kind, const char *pattern, bool adds)
{
    struct filter filter = filter_copy(&scene->filter);
    if (!adds)
        filter.patterns[kind].count = 0;
    if (pattern)
        vector_push(&filter.patterns[kind], string_pool_keep(&scene->texts, pattern));
    filter.cuts_callers &= filter.patterns[FILTER_FUNCTION].count > 0;
    scene_refilter(scene, filter);
}

void scene_search_anew(struct scene *scene)
{
    search_deinit(&scene->search);
    scene->has_search = false;
}

void scene_tell(struct scene *scene, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = xvformat(format, arguments);
    va_end(arguments);
    free(scene->notice);
    scene->notice = text_printable(text);
}

const struct overview *scene_overview(struct scene *scene)
{
    if (!scene->has_overview)
        overview_init(&scene->overview, slice_selection(&scene->slice));
    scene->has_overview = true;
    return &scene->overview;
}

const struct search *scene_search(struct scene *scene)
{
    if (!scene->has_search)
        search_init(&scene->search, scene->query.text, &scene->slice.tree);
    scene->has_search = true;
    return &scene->search;
}

const struct flat *scene_functions(struct scene *scene)
{
    if (!scene->has_functions)
        slice_list_functions(&scene->slice, &scene->functions, scene->order);
    scene->has_functions = true;
    return &scene->functions;
}

void scene_sort_functions(struct scene *scene, enum flat_order order)
{
    scene->order = order;
    flat_sort(&scene->functions, order);
}

void scene_choose(struct scene *scene, const struct label *function)
{
    struct label copy = *function;
    copy.name = string_pool_keep(&scene->texts, function->name);
    copy.binary = string_pool_keep(&scene->texts, function->binary);
    copy.place = string_pool_keep(&scene->texts, function->place);
    copy.title = string_pool_keep(&scene->texts, function->title);
    scene->function = copy;
}

const struct label *scene_chosen(struct scene *scene)
{
    if (scene->function.name)
        return &scene->function;
    const struct flat_row *best = NULL;
    VECTOR_EACH(row, &scene_functions(scene)->rows)
        if (row->label->kind == LABEL_FUNCTION && !row->label->is_state &&
            (!best || row->self > best->self))
            best = row;
    if (best)
        scene_choose(scene, best->label);
    return best ? &scene->function : NULL;
}

/* The size of the function's name in a label such as "parse (main.c:12)", or 0. */
static size_t name_size_before_line(const char *name, uint32_t *line)
{
    const char *colon = strrchr(name, ':'), *place = NULL;
    for (const char *at = name; (at = strstr(at, " (")) && at < colon; at++)
        place = at;
    char *end;
    if (!place || !(*line = strtoul(colon + 1, &end, 10)) || strcmp(end, ")") != 0)
        return *line = 0;
    return place - name;
}

static uint32_t label_named(const struct labels *labels, const char *name, const char *binary)
{
    VECTOR_EACH(each, &labels->all)
        if (strcmp(each->name, name) == 0 && strcmp(each->binary, binary) == 0)
            return each - labels->all.items;
    return SCENE_NONE;
}

uint32_t scene_find_label(const struct scene *scene, const struct label *label)
{
    uint32_t line, found = label_named(&scene->slice.labels, label->name, label->binary);
    size_t size = name_size_before_line(label->name, &line);
    AUTO_FREE char *name = xformat("%.*s", (int)size, label->name);
    return found == SCENE_NONE && size ? label_named(&scene->slice.labels, name, label->binary)
                                       : found;
}

static bool reads_as(const char *raw, const char *shown)
{
    if (*raw != *shown && *raw > ' ' && *raw <= '~')
        return false;
    AUTO_FREE char *printable = text_printable(raw);
    return strcmp(printable, shown) == 0;
}

static uint32_t function_named(const struct profile *profile, const char *name, const char *binary)
{
    VECTOR_EACH(function, &profile->functions)
        if (reads_as(function->name, name) &&
            reads_as(profile->binaries.items[function->binary].path, binary))
            return function - profile->functions.items;
    return SCENE_NONE;
}

uint32_t scene_find_function(const struct scene *scene, const struct label *label, uint32_t *line)
{
    *line = 0;
    uint32_t found = function_named(scene->profile, label->name, label->binary);
    size_t size = found == SCENE_NONE ? name_size_before_line(label->name, line) : 0;
    AUTO_FREE char *name = xformat("%.*s", (int)size, label->name);
    return size ? function_named(scene->profile, name, label->binary) : found;
}

/* As for `annotate`: a language's line has the runtime's work for it as its self cost, but no
 * instruction has that of what it calls. */
void scene_annotate(struct scene *scene, uint32_t function, struct annotation *annotation)
{
    const struct profile *profile = scene->profile;
    __typeof__(scene->annotating) *kept = &scene->annotating;
    uint32_t binary = profile->functions.items[function].binary;
    enum frames_shown frames = binary_source_language(&profile->binaries.items[binary])
                                   ? scene->filter.frames
                                   : FRAMES_ALL;
    if (!kept->annotator || kept->filter.frames != frames) {
        close_annotator(scene);
        kept->filter = scene->filter; /* whose patterns it borrows */
        kept->filter.frames = frames;
        kept->filter.grouping = GROUP_BY_FUNCTION;
        error_free(selection_init(&kept->selection, profile, &kept->filter)); /* it has fit once */
        kept->annotator = annotator_open(&kept->selection, scene->originals, true);
    }
    annotator_annotate(kept->annotator, annotator_first(kept->annotator, function), annotation);
}
