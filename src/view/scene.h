/* What the user has chosen, and the figures that follow from it. All panes show one scene. Each
 * figure is worked out when it is first asked for, and lasts until `version` changes. */
#pragma once

#include "analysis/code/annotation.h"
#include "analysis/tree/slice.h"
#include "analysis/words/figures.h"
#include "export/overview.h"
#include "view/entry.h"
#include "view/search.h"

#define SCENE_NONE UINT32_MAX

/* It must not move. */
struct scene {
    const struct profile *profile; /* or NULL */
    const struct originals_options *originals;
    uint64_t start_ns, end_ns; /* what the profile covers */
    unsigned version;          /* never 0 */
    char *fault;               /* why there is nothing to show, and the rest is void; or NULL */
    char *notice;              /* for the user, until the next key; or NULL */

    struct filter filter;
    struct entry query;
    long match_rank;       /* of the match to go to, the heaviest being 0 */
    struct label function; /* for Callers and Source; without a name until one is chosen */
    struct string_pool texts;

    struct slice slice;
    struct overview overview; /* of the recording: its weight and its filtering are void */
    struct search search;
    struct flat functions;
    enum flat_order order;
    bool has_overview, has_search, has_functions;

    struct {
        struct filter filter;
        struct selection selection;
        struct annotator *annotator;
    } annotating;
};

/* The filter is copied. The options must outlive the scene. */
void scene_init(struct scene *scene, const struct filter *filter,
                const struct originals_options *originals);
void scene_deinit(struct scene *scene);

/* The profile must not change until scene_hide. Fails if the filter does not fit it; the scene then
 * has that fault. */
MUST_CHECK struct error *scene_show(struct scene *scene, const struct profile *profile,
                                    uint64_t start_ns);
void scene_hide(struct scene *scene, const char *fault);

/* Takes a changed copy of the scene's filter. One that does not fit only gives a notice. */
void scene_refilter(struct scene *scene, struct filter filter);

/* Makes a pattern the only one of its kind, or adds it to them. NULL adds none. */
void scene_set_pattern(struct scene *scene, enum filter_kind kind, const char *pattern, bool adds);

/* After a change to the query. */
void scene_search_anew(struct scene *scene);

PRINTF_LIKE(2) void scene_tell(struct scene *scene, const char *format, ...);

const struct overview *scene_overview(struct scene *scene);
const struct search *scene_search(struct scene *scene);
const struct flat *scene_functions(struct scene *scene);
void scene_sort_functions(struct scene *scene, enum flat_order order);

/* The label may be of any table. */
void scene_choose(struct scene *scene, const struct label *function);

/* The chosen function, or else the one outside the kernel with the most self cost; or NULL. */
const struct label *scene_chosen(struct scene *scene);

/* The slice's number for a label of any table, or SCENE_NONE. */
uint32_t scene_find_label(const struct scene *scene, const struct label *label);

/* The recorded function that a label stands for, or SCENE_NONE. If the label is of one of its
 * lines, that is given too, and otherwise 0. */
uint32_t scene_find_function(const struct scene *scene, const struct label *label, uint32_t *line);

/* Initializes the annotation of a recorded function. Its texts last until the next call at most. */
void scene_annotate(struct scene *scene, uint32_t function, struct annotation *annotation);

static inline const struct profile_metric *scene_metric(const struct scene *scene)
{
    return selection_metric(slice_selection(&scene->slice));
}

static inline struct figure scene_amount(const struct scene *scene, uint64_t weight)
{
    return figure_in_unit(weight, scene_metric(scene)->unit);
}

/* Of the samples that pass the filter. */
static inline struct figure scene_share(const struct scene *scene, uint64_t weight)
{
    return figure_percent(weight, slice_weight(&scene->slice));
}
