#include "view/costs.h"

#include "analysis/words/phrase.h"

enum { HOT_PERCENT = 5 };

unsigned costs_look_of(const struct label *label, bool is_match)
{
    if (is_match)
        return LOOK_MATCH;
    if (label->kind == LABEL_BROKEN)
        return LOOK_WARNING | LOOK_BOLD;
    if (label->kind == LABEL_KERNEL)
        return LOOK_ACCENT;
    return label->language ? LOOK_GOOD : label->is_state ? LOOK_FAINT : LOOK_PLAIN;
}

void costs_write_share(struct pen *pen, uint64_t part, uint64_t whole)
{
    bool is_hot = (double)part * 100 >= (double)whole * HOT_PERCENT;
    pen_figure(pen, is_hot ? LOOK_BOLD : LOOK_PLAIN, COSTS_SHARE_WIDTH,
               part ? figure_percent(part, whole).text : "");
}

int costs_place_width(int width)
{
    return width < 60 ? 0 : MIN(width / 5, 28);
}

void costs_write_name(struct pen *pen, const struct label *label, bool is_inlined, bool is_match,
                      int place_width)
{
    static const char mark[] = " (inlined)";
    struct pen place = pen_split(pen, place_width);
    pen_format(&place, LOOK_FAINT, " %s", label->place);
    pen_name(pen, costs_look_of(label, is_match), label->title);
    if (is_inlined && pen_room(pen) >= (int)strlen(mark))
        pen_write(pen, LOOK_FAINT, mark);
}

void costs_write_summary(struct pen pen, struct scene *scene, const struct label *label,
                         uint64_t self, uint64_t total)
{
    AUTO_FREE char *figures =
        xformat("total %s (%s)", scene_share(scene, total).text, scene_amount(scene, total).text);
    if (self != COSTS_NO_SELF)
        phrase_add(&figures, "  ", "self %s", scene_share(scene, self).text);
    pen_write_last(&pen, LOOK_PLAIN, figures);
    pen_name(&pen, LOOK_BOLD, label->title);
    if (*label->place && pen_room(&pen) > 8)
        pen_format(&pen, LOOK_FAINT, "  %s", label->place);
}
