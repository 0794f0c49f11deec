#include "view/listing.h"

#include <inttypes.h>

#include "base/text.h"
#include "view/costs.h"

static void add_remark(struct listing *listing, unsigned look, const char *text)
{
    vector_push(&listing->rows, (struct listing_row){.text = text, .look = look});
}

static void add_source(struct listing *listing, const struct annotated_source *source)
{
    const char *path = *source->found_at ? source->found_at : source->path;
    add_remark(listing, LOOK_BOLD, *path ? path : "(no file)");
    if (*source->fault)
        add_remark(listing, LOOK_WARNING, source->fault);
    else if (!source->is_proven)
        add_remark(listing, LOOK_FAINT, "No digest proves that this text is what ran");
    uint32_t previous = 0;
    VECTOR_EACH(line, &source->lines) {
        if (!line->text && !line->cost.total && !line->cost.calls)
            continue;
        if (line->text && previous && line->number > previous + 1)
            add_remark(listing, LOOK_FAINT, "…");
        previous = line->number;
        vector_push(&listing->rows,
                    (struct listing_row){line, .path = source->path, .number = line->number});
    }
}

void listing_of_lines(struct listing *listing, const struct annotation *annotation)
{
    listing->annotation = annotation;
    listing->rows.count = 0;
    VECTOR_EACH(source, &annotation->sources)
        add_source(listing, source);
}

void listing_of_code(struct listing *listing, const struct annotation *annotation)
{
    listing->annotation = annotation;
    listing->rows.count = 0;
    if (*annotation->code_fault && !annotation->language)
        add_remark(listing, LOOK_WARNING, annotation->code_fault);
    const struct annotated_instruction *previous = NULL;
    VECTOR_EACH(each, &annotation->instructions) {
        if (!previous || previous->piece != each->piece)
            add_remark(listing, LOOK_BOLD, each->piece);
        else if (previous->size && previous->link_address + previous->size != each->link_address)
            add_remark(listing, LOOK_FAINT, "…");
        previous = each;
        const struct place *place = &each->places[each->depth];
        vector_push(&listing->rows,
                    (struct listing_row){NULL, each, .path = place->file, .number = place->line});
    }
}

static struct cost cost_of(const struct listing_row *row)
{
    return row->line          ? row->line->cost
           : row->instruction ? row->instruction->cost
                              : (struct cost){0};
}

static bool shares_line(const struct listing_row *row, const struct listing_row *other)
{
    return other && row->number && row->number == other->number &&
           (!other->path || row->path == other->path);
}

static void draw_instruction(struct pen pen, const struct annotated_instruction *instruction,
                             unsigned look, bool is_target)
{
    pen_format(&pen, is_target ? LOOK_MATCH : LOOK_FAINT, "%s%5" PRIx64 " ",
               instruction->is_jump_target ? "▸" : " ", instruction->link_address);
    pen_write(&pen, look, instruction->text);
    if (*instruction->target_name) {
        pen_write(&pen, LOOK_PLAIN, " ");
        pen_name(&pen, LOOK_ACCENT, instruction->target_name);
    } else if (instruction->target) {
        pen_write(&pen, LOOK_ACCENT, instruction->target > instruction->link_address ? " ↓" : " ↑");
    }
    if (instruction->depth + 1 < instruction->place_count && pen_room(&pen) > 8) {
        pen_write(&pen, LOOK_PLAIN, "  ");
        pen_name(&pen, LOOK_FAINT | LOOK_ITALIC,
                 instruction->places[instruction->place_count - 1].function);
    }
}

static void draw_row(const struct listing *listing, struct pen pen, const struct listing_row *row,
                     bool is_marked)
{
    enum { HOT_FRACTION = 20 };
    uint64_t whole = listing->annotation->cost.total;
    struct cost cost = cost_of(row);
    unsigned look = cost.total > whole / HOT_FRACTION ? LOOK_HOT | LOOK_BOLD : LOOK_PLAIN;
    pen_write(&pen, LOOK_ACCENT, is_marked ? "▌" : " ");
    if (row->text) {
        pen_write(&pen, row->look, row->text);
        return;
    }
    costs_write_share(&pen, cost.self, whole);
    costs_write_share(&pen, cost.total, whole);
    if (cost.calls) {
        AUTO_FREE char *calls =
            xformat("%s call%s", figure_count(cost.calls).text, plural(cost.calls));
        pen_write_last(&pen, LOOK_FAINT, calls);
    }
    const struct listing_row *cursor = listing_cursor(listing);
    if (row->instruction) {
        draw_instruction(pen, row->instruction, look,
                         cursor->instruction && cursor->instruction->target &&
                             cursor->instruction->target == row->instruction->link_address);
    } else if (row->number) {
        pen_format(&pen, LOOK_FAINT, "%5" PRIu32 " ", row->number);
        pen_write(&pen, row->line->has_code || cost.total ? look : LOOK_FAINT,
                  row->line->text ?: "");
    } else {
        pen_write(&pen, LOOK_FAINT, "      (code without a line)");
    }
}

void listing_draw(struct listing *listing, struct area area, const struct listing_row *other,
                  bool has_focus)
{
    list_place(&listing->list, area, listing->rows.count);
    LIST_EACH_SHOWN(row, &listing->list)
    draw_row(listing, list_pen(&listing->list, row, has_focus), &listing->rows.items[row],
             shares_line(&listing->rows.items[row], other));
}

const struct listing_row *listing_cursor(const struct listing *listing)
{
    return listing->list.cursor < listing->rows.count ? &listing->rows.items[listing->list.cursor]
                                                      : NULL;
}

/* Of rows that cost the same, the earlier counts as costlier. */
static bool is_costlier(const struct listing_row *a, const struct listing_row *b)
{
    return (COMPARE(cost_of(a).total, cost_of(b).total) ?: COMPARE(b, a)) > 0;
}

void listing_go_to_costliest(struct listing *listing, const struct listing_row *other)
{
    const struct listing_row *best = NULL;
    VECTOR_EACH(row, &listing->rows)
        if ((!other || shares_line(row, other)) && (!best || is_costlier(row, best)))
            best = row;
    if (best)
        list_jump(&listing->list, best - listing->rows.items);
}

void listing_step_by_cost(struct listing *listing, bool goes_back)
{
    const struct listing_row *from = listing_cursor(listing), *best = NULL;
    VECTOR_EACH(row, &listing->rows)
        if (row != from && cost_of(row).total && is_costlier(row, from) == goes_back &&
            (!best || is_costlier(row, best) != goes_back))
            best = row;
    if (best)
        list_jump(&listing->list, best - listing->rows.items);
    else if (!goes_back)
        listing_go_to_costliest(listing, NULL);
}
