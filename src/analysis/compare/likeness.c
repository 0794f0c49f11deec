#include "analysis/compare/likeness.h"

#include <inttypes.h>

#include "base/text.h"
#include "binary/debug/demangle.h"

static const char *kind_of(const struct profile *profile)
{
    return profile->tracing.hooks                           ? "a trace"
           : profile->metrics.items->method == METHOD_EXACT ? "a count"
                                                            : "sampled";
}

struct error *likeness_check_stacks(struct named_profile a, struct named_profile b)
{
    if (a.profile->origin.has_call_sites == b.profile->origin.has_call_sites &&
        !a.profile->tracing.hooks == !b.profile->tracing.hooks)
        return NULL;
    bool swaps = b.profile->tracing.hooks;
    return error_new("%s is %s, and %s is %s", (swaps ? b : a).path,
                     kind_of((swaps ? b : a).profile), (swaps ? a : b).path,
                     kind_of((swaps ? a : b).profile));
}

struct error *likeness_check(struct named_profile a, uint16_t metric_a, struct named_profile b,
                             uint16_t metric_b)
{
    static const char *const timings[PROFILE_TIMING_KINDS] = {
        [PROFILE_TIMING_NONE] = "no time",
        [PROFILE_TIMING_CLOCK] = "elapsed time",
        [PROFILE_TIMING_SAMPLED] = "CPU time",
        [PROFILE_TIMING_MIXED] = "a mix of elapsed and CPU time",
    };
    const struct profile *first = a.profile, *second = b.profile;
    const struct profile_metric *x = &first->metrics.items[metric_a];
    const struct profile_metric *y = &second->metrics.items[metric_b];
    TRY(likeness_check_stacks(a, b));
    if (strcmp(x->name, y->name) != 0)
        return error_new("%s measures %s, and %s measures %s", a.path, x->name, b.path, y->name);
    if (x->unit != y->unit)
        return error_new("the unit of %s is '%s' in %s, and '%s' in %s", x->name,
                         metric_unit_names[x->unit], a.path, metric_unit_names[y->unit], b.path);
    if (x->method != y->method)
        return error_new("%s is %s in %s, and %s in %s", x->name, metric_method_names[x->method],
                         a.path, metric_method_names[y->method], b.path);
    if (x->quantity == QUANTITY_CALL_TIME && first->tracing.timing != second->tracing.timing)
        return error_new("%s has %s, and %s has %s", a.path, timings[first->tracing.timing], b.path,
                         timings[second->tracing.timing]);
    if (!profile_weight_ns(first, metric_a) != !profile_weight_ns(second, metric_b))
        return error_new("%s does not say how much time a sample stands for",
                         first->origin.period_ns ? b.path : a.path);
    if (!metric_is_of_calls(x) && first->origin.sees_kernel != second->origin.sees_kernel)
        return error_new("%s has samples of the kernel, and %s could not see it",
                         first->origin.sees_kernel ? a.path : b.path,
                         first->origin.sees_kernel ? b.path : a.path);
    return NULL;
}

/* The builds of one binary: those with one base name, but for a library's version. */
struct binary_family {
    uint32_t profile_count, last_profile;
    uint32_t build; /* the number of the first one's identity */
    bool is_rebuilt;
};

static uint32_t family_of(struct likeness *likeness, const char *path)
{
    AUTO_FREE char *name = text_printable(text_base_name(path));
    char *version = strstr(name, ".so.");
    if (version)
        version[strlen(".so")] = '\0';
    uint32_t number =
        vector_intern(&likeness->families, &likeness->family_numbers,
                      string_pool_number(&likeness->strings, name), (struct binary_family){0});
    return number;
}

/* Without the marks of a compiler's copies, which imported profiles may still have. */
static uint32_t name_of(struct likeness *likeness, const char *function)
{
    AUTO_FREE char *name = text_printable(function);
    char *clone = strstr(name, " [clone .") ?: (char *)demangle_clone_suffix(name);
    if (clone != name)
        *clone = '\0';
    return string_pool_number(&likeness->strings, name);
}

static uint64_t name_in_language(struct likeness *likeness, const char *name,
                                 enum language language)
{
    AUTO_FREE char *printable = text_printable(name);
    return map_pair(language, string_pool_number(&likeness->strings, printable));
}

static void learn_languages(struct likeness *likeness, const struct profile *profile)
{
    AUTO(map_deinit) struct map homes = {0};
    VECTOR_EACH(function, &profile->functions) {
        const struct profile_binary *binary = &profile->binaries.items[function->binary];
        if (!binary_source_language(binary))
            continue;
        uint64_t name = name_in_language(likeness, function->name, binary->language);
        uint32_t file = string_pool_number(&likeness->strings, binary->path);
        if (map_intern(&homes, name, file) != file)
            map_set(&likeness->shared_in_language, name, true);
    }
}

void likeness_learn(struct likeness *likeness, struct labels *labels, const struct profile *profile)
{
    homonyms_learn(&labels->homonyms, profile);
    learn_languages(likeness, profile);
    AUTO_VECTOR(uint32_t) families = {0}; /* by binary */
    likeness->profile_count++;
    vector_reserve(&families, profile->binaries.count);
    VECTOR_EACH(binary, &profile->binaries) {
        vector_push(&families, family_of(likeness, binary->path));
        struct binary_family *family = &likeness->families.items[*vector_last(&families)];
        AUTO_FREE char *identity = xformat("%s %" PRIx64, binary->build_id, binary->code_digest);
        uint32_t build = string_pool_number(&likeness->strings, identity);
        family->build = family->profile_count ? family->build : build;
        family->is_rebuilt |= family->build != build;
        family->profile_count += family->last_profile != likeness->profile_count;
        family->last_profile = likeness->profile_count;
    }
    AUTO(map_deinit) struct map homes = {0};
    VECTOR_EACH(function, &profile->functions) {
        if (binary_source_language(&profile->binaries.items[function->binary]))
            continue;
        uint32_t name = name_of(likeness, function->name);
        uint32_t family = families.items[function->binary];
        if (map_intern(&homes, name, family) != family)
            map_set(&likeness->shared_names, name, true);
    }
}

static bool is_named_by_address(const struct label *label)
{
    const char *file = text_base_name(label->binary);
    return strncmp(label->name, file, strlen(file)) == 0 &&
           strncmp(label->name + strlen(file), "+0x", strlen("+0x")) == 0;
}

/* Two checkouts are in different folders, and a function may move to another file. So its file
 * counts only where its name is not enough, and then only by the end of the path. */
static uint32_t label_in_language(struct likeness *likeness, struct labels *labels,
                                  const struct label *own)
{
    uint64_t name = name_in_language(likeness, own->name, own->language);
    bool needs_file = map_get(&likeness->shared_in_language, name) != MAP_ABSENT;
    AUTO_FREE char *identity =
        xformat("%d\n%s\n%s", own->language, own->name,
                needs_file ? homonyms_short_path(&labels->homonyms, own->binary) : "");
    uint64_t key = map_pair(UINT32_MAX, string_pool_number(&likeness->strings, identity));
    if (map_get(&likeness->labels, key) == MAP_ABSENT)
        map_set(&likeness->labels, key, labels_add(labels, *own));
    return map_get(&likeness->labels, key);
}

uint32_t likeness_label(struct likeness *likeness, struct labels *labels, const struct label *own)
{
    if (!label_is_function(own))
        return labels_add(labels, *own);
    if (own->language)
        return label_in_language(likeness, labels, own);
    uint32_t number = family_of(likeness, own->binary);
    const struct binary_family *family = &likeness->families.items[number];
    /* A binary that some profiles lack may have been renamed. */
    bool is_everywhere = family->profile_count == likeness->profile_count;
    bool has_moved = is_named_by_address(own) && (family->is_rebuilt || !is_everywhere);
    uint32_t name = name_of(likeness, has_moved ? "[code without names]" : own->name);
    bool needs_binary = has_moved || map_get(&likeness->shared_names, name) != MAP_ABSENT;
    uint64_t key = map_pair(needs_binary && is_everywhere ? number + 1 : 0, name);
    uint32_t label = map_get(&likeness->labels, key);
    if (label != MAP_ABSENT)
        return label;
    const char *binary = has_moved && !is_everywhere ? "" : own->binary;
    struct label common = {own->kind, likeness->strings.strings.items[name], binary};
    return map_intern(&likeness->labels, key, labels_add(labels, common));
}

void likeness_deinit(struct likeness *likeness)
{
    string_pool_deinit(&likeness->strings);
    vector_deinit(&likeness->families);
    map_deinit(&likeness->family_numbers);
    map_deinit(&likeness->shared_names);
    map_deinit(&likeness->shared_in_language);
    map_deinit(&likeness->labels);
}
