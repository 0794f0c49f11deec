#include "view/source.h"

#include "base/text.h"
#include "view/costs.h"
#include "view/listing.h"

enum { SIDE_BY_SIDE_WIDTH = 130 };
enum side { LINES, CODE, SIDES };

struct source {
    struct pane pane;
    struct label function; /* that is shown; its texts are the scene's */
    struct annotation annotation;
    struct listing listings[SIDES];
    enum side focus;
    unsigned version;
    bool must_aim; /* at the costliest row, once the listings have their places */
    uint32_t line; /* or at this one, unless it is 0 */
    VECTOR(struct label) earlier;
};

static void catch_up(struct source *source, struct scene *scene, const struct label *chosen)
{
    bool is_other =
        chosen->name != source->function.name || chosen->binary != source->function.binary;
    if (!is_other && source->version == scene->version)
        return;
    source->function = *chosen;
    source->version = scene->version;
    source->must_aim |= is_other;
    annotation_deinit(&source->annotation);
    source->annotation = (struct annotation){.code_fault = ""};
    uint32_t function = scene_find_function(scene, chosen, &source->line);
    if (function != SCENE_NONE)
        scene_annotate(scene, function, &source->annotation);
    listing_of_lines(&source->listings[LINES], &source->annotation);
    listing_of_code(&source->listings[CODE], &source->annotation);
}

static bool has_lines(const struct source *source)
{
    VECTOR_EACH(row, &source->listings[LINES].rows)
        if (row->number)
            return true;
    return false;
}

/* The rows that say this are mostly off the screen. */
static void name_file(const struct source *source, struct pen *pen)
{
    const struct listing *lines = &source->listings[LINES];
    const struct listing_row *row = listing_cursor(lines);
    VECTOR_EACH(file, &source->annotation.sources)
        if (lines->list.top && row && row->path == file->path)
            pen_format(pen, *file->fault ? LOOK_WARNING : LOOK_PLAIN, " of %s%s%s",
                       text_base_name(file->path), *file->fault ? ": " : "", file->fault);
}

static void draw_heading(const struct source *source, enum side side, struct pen pen)
{
    pen.look = LOOK_UNDERLINED;
    pen_format(&pen, LOOK_PLAIN, "   Self  Total %s",
               side == LINES ? " Line" : "       Instruction");
    if (side == LINES)
        name_file(source, &pen);
    pen_fill(&pen, LOOK_PLAIN, " ");
}

static void place_listings(struct source *source, struct area area, struct area headings[SIDES],
                           struct area places[SIDES])
{
    size_t line_count = source->listings[LINES].rows.count;
    places[LINES] = places[CODE] = area;
    if (!source->listings[CODE].rows.count) {
        places[CODE].height = 0;
    } else if (area.width >= SIDE_BY_SIDE_WIDTH && has_lines(source)) {
        places[LINES].width = area.width * 11 / 20;
        places[CODE].x += places[LINES].width + 1;
        places[CODE].width -= places[LINES].width + 1;
    } else {
        places[LINES] = area_take_top(&places[CODE], MIN(line_count + 1, (size_t)area.height / 2));
    }
    for (enum side side = 0; side < SIDES; side++) {
        headings[side] = area_take_top(&places[side], 1);
        list_place(&source->listings[side].list, places[side], source->listings[side].rows.count);
    }
}

static void follow_focus(struct source *source)
{
    const struct listing_row *row = listing_cursor(&source->listings[source->focus]);
    if (row)
        listing_go_to_costliest(&source->listings[!source->focus], row);
}

static void aim(struct source *source)
{
    source->must_aim = false;
    source->focus = has_lines(source) || !source->listings[CODE].rows.count ? LINES : CODE;
    for (enum side side = 0; side < SIDES; side++)
        source->listings[side].list.top = source->listings[side].list.cursor = 0;
    listing_go_to_costliest(&source->listings[source->focus],
                            source->line ? &(struct listing_row){.number = source->line} : NULL);
    follow_focus(source);
}

static void draw(struct pane *pane, struct scene *scene, struct area area)
{
    struct source *source = (struct source *)pane;
    const struct label *chosen = scene_chosen(scene);
    if (chosen)
        catch_up(source, scene, chosen);
    if (!chosen || !source->annotation.sources.count) {
        source->listings[LINES].rows.count = source->listings[CODE].rows.count = 0;
        struct pen pen = pen_at(area, 1);
        pen_format(&pen, LOOK_PLAIN, " No stack here has %s. Search for a function with /.",
                   chosen ? chosen->title : "a function");
        return;
    }
    costs_write_summary(pen_at(area_take_top(&area, 1), 0), scene, chosen,
                        source->annotation.cost.self, source->annotation.cost.total);
    struct area headings[SIDES], places[SIDES];
    place_listings(source, area, headings, places);
    if (source->must_aim)
        aim(source);
    const struct listing_row *cursor = listing_cursor(&source->listings[source->focus]);
    for (enum side side = 0; side < SIDES; side++) {
        draw_heading(source, side, pen_at(headings[side], 0));
        listing_draw(&source->listings[side], places[side], side == source->focus ? NULL : cursor,
                     side == source->focus);
    }
}

/* A stub leads to the function of its name, in whichever binary. */
static void follow_call(struct source *source, struct scene *scene, const char *name)
{
    size_t size = strcspn(name, "@");
    const struct label *callee = NULL;
    VECTOR_EACH(row, &scene_functions(scene)->rows)
        if (strncmp(row->label->name, name, size) == 0 && !row->label->name[size] &&
            (!callee || strcmp(row->label->binary, source->function.binary) == 0))
            callee = row->label;
    if (!callee) {
        scene_tell(scene, "No stack here has %s", name);
        return;
    }
    vector_push(&source->earlier, source->function);
    scene_choose(scene, callee);
}

static void follow(struct source *source, struct scene *scene)
{
    struct listing *code = &source->listings[CODE];
    const struct listing_row *from = listing_cursor(code);
    if (!from)
        return;
    if (source->focus == LINES) {
        source->focus = CODE;
        return;
    }
    if (!from->instruction || !from->instruction->target)
        return;
    VECTOR_EACH(row, &code->rows) {
        if (row->instruction && row->instruction->link_address == from->instruction->target) {
            list_jump(&code->list, row - code->rows.items);
            return;
        }
    }
    if (*from->instruction->target_name)
        follow_call(source, scene, from->instruction->target_name);
}

static enum pane_reply press(struct pane *pane, struct scene *scene, struct key key)
{
    struct source *source = (struct source *)pane;
    if (key.code == PRESS_BACKSPACE && source->earlier.count) {
        scene_choose(scene, &source->earlier.items[--source->earlier.count]);
        return PANE_HANDLED;
    }
    bool switches = key.code == PRESS_TAB || key.code == PRESS_LEFT || key.code == PRESS_RIGHT;
    const struct listing *other = &source->listings[!source->focus];
    if (other->rows.count && (switches || area_holds(other->list.area, key)))
        source->focus = !source->focus;
    struct listing *listing = &source->listings[source->focus];
    if (switches || !listing->rows.count)
        return switches ? PANE_HANDLED : PANE_IGNORED;
    enum list_reply reply = list_press(&listing->list, key);
    if (reply == LIST_CHOSEN)
        follow(source, scene);
    else if (key.code == 'n' || key.code == 'p')
        listing_step_by_cost(listing, key.code == 'p');
    else if (reply == LIST_IGNORED)
        return PANE_IGNORED;
    follow_focus(source);
    return PANE_HANDLED;
}

static const struct label *pointed(struct pane *pane)
{
    struct source *source = (struct source *)pane;
    return source->function.name ? &source->function : NULL;
}

static void deinit(struct pane *pane)
{
    struct source *source = (struct source *)pane;
    annotation_deinit(&source->annotation);
    for (enum side side = 0; side < SIDES; side++)
        vector_deinit(&source->listings[side].rows);
    vector_deinit(&source->earlier);
}

struct pane *source_pane(void)
{
    struct source *source = xmalloc(sizeof *source);
    *source = (struct source){{"n p\tby cost\tTab\tlines or code\tEnter\tfollow\tc\tcallers", draw,
                               press, pointed, NULL, deinit}};
    return &source->pane;
}
