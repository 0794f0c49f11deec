#include "view/viewer.h"

#include <signal.h>

#include "view/call_tree.h"
#include "view/callers.h"
#include "view/flame.h"
#include "view/functions.h"
#include "view/help.h"
#include "view/keys.h"
#include "view/layout.h"
#include "view/source.h"
#include "view/terminal.h"
#include "view/trust.h"

void viewer_init(struct desk *desk, const struct filter *filter,
                 const struct originals_options *originals, struct pane *output)
{
    *desk = (struct desk){.panes = {
                              [TAB_FLAME] = flame_pane(TO_CALLEES),
                              [TAB_INVERTED] = flame_pane(TO_CALLERS),
                              [TAB_TREE] = call_tree_pane(),
                              [TAB_FUNCTIONS] = functions_pane(),
                              [TAB_CALLERS] = callers_pane(),
                              [TAB_SOURCE] = source_pane(),
                              [TAB_TRUST] = trust_pane(),
                              [TAB_TOTALS] = totals_pane(),
                              [TAB_OUTPUT] = output,
                              [TAB_HELP] = help_pane(output),
                          }};
    scene_init(&desk->scene, filter, originals);
}

void viewer_deinit(struct desk *desk)
{
    for (enum tab tab = 0; tab < TABS; tab++) {
        struct pane *pane = desk->panes[tab];
        if (pane && pane->deinit)
            pane->deinit(pane);
        free(pane);
    }
    menu_close(&desk->menu);
    vector_deinit(&desk->timeline.bars);
    scene_deinit(&desk->scene);
}

void viewer_serve(struct desk *desk, void (*other)(void *context, struct key key), void *context)
{
    layout_draw(desk);
    for (struct key key; terminal_read_key(&key);) {
        if (!keys_press(desk, key) && other)
            other(context, key);
        if (desk->has_quit)
            return;
        layout_draw(desk);
    }
    paint_end();
}

struct error *viewer_run(const struct profile *profile, const struct filter *filter,
                         const struct originals_options *originals)
{
    AUTO(viewer_deinit) struct desk desk;
    viewer_init(&desk, filter, originals, NULL);
    TRY(scene_show(&desk.scene, profile, 0));
    TRY(terminal_open());
    for (viewer_serve(&desk, NULL, NULL); !desk.has_quit; viewer_serve(&desk, NULL, NULL)) {
        int signal_number = terminal_wait(NULL, 0, UINT64_MAX);
        if (signal_number == SIGTSTP)
            terminal_suspend();
        else if (signal_number && signal_number != SIGWINCH)
            terminal_die_of(signal_number);
    }
    terminal_close();
    return NULL;
}
