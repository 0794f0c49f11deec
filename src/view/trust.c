#include "view/trust.h"

#include "view/sheet.h"

static void add_any(struct sheet *sheet, const char *text)
{
    if (*text)
        sheet_add(sheet, LOOK_PLAIN, "", LOOK_PLAIN, text);
}

static void add_caveat(struct sheet *sheet, const struct caveat *caveat)
{
    unsigned look = caveat->is_warning ? LOOK_WARNING : LOOK_PLAIN;
    sheet_add(sheet, look, caveat->is_warning ? "! " : "- ", look, caveat->text);
    for (const char *const *place = caveat->places; *place; place++)
        sheet_add(sheet, LOOK_PLAIN, "    ", LOOK_PLAIN, *place);
    if (*caveat->remedy)
        sheet_add(sheet, LOOK_PLAIN, "  ", LOOK_PLAIN, caveat->remedy);
}

static void write_trust(struct sheet *sheet, struct scene *scene)
{
    const struct overview *overview = scene_overview(scene);
    sheet_add_heading(sheet, "What was recorded");
    add_any(sheet, overview->command);
    add_any(sheet, overview->recording);
    add_any(sheet, overview->totals);
    add_any(sheet, overview->usage);
    sheet_add_heading(sheet, "How far it can be trusted");
    add_any(sheet, overview->wholeness);
    VECTOR_EACH(caveat, &overview->caveats.all)
        add_caveat(sheet, caveat);
    if (!overview->caveats.all.count)
        add_any(sheet, "There are no caveats.");
    if (*overview->folding || *overview->width_note)
        sheet_add_heading(sheet, "How it is shown");
    add_any(sheet, overview->folding);
    add_any(sheet, overview->width_note);
}

struct pane *trust_pane(void)
{
    return sheet_pane(write_trust);
}
