#include "view/help.h"

#include "view/sheet.h"

/* One without keys is a heading. */
struct topic {
    const char *keys, *text;
};

static const struct topic live_topics[] = {
    {NULL, "While recording"},
    {"Space", "Freeze the picture, or go on; recording does not stop"},
    {"S", "Save the profile that is shown, without the filters"},
    {"R", "Forget the samples so far"},
    {"9", "The program's output; there, Enter sends it a line"},
    {"q, Ctrl-C", "Stop recording. A program that top started gets only Ctrl-C"},
    {0},
};

static const struct topic topics[] = {
    {NULL, "Looking around"},
    {"1 to 8", "The views, as the third row names them"},
    {"Arrows", "Move; also j, k, Page Up, Page Down, Home, End and the mouse"},
    {"Enter", "Zoom, open the function, or follow the jump or call"},
    {"Backspace", "Zoom out one step, or go back to the last function"},
    {"c, s", "Callers or source of the function at the cursor"},
    {"i", "Invert the flame graph or the tree"},
    {"/", "Search for text or a /regular expression/; Enter goes there"},
    {"Esc", "Undo the zoom, then the search, then each filter"},
    {"*", "In a tree, open all below that has 5% of the row"},
    {"n, p", "The next or previous match; in Source, row by cost"},
    {"q", "Quit"},
    {NULL, "Choosing samples"},
    {"m, M", "The next metric; the list of metrics"},
    {"P, T", "The list of processes; of threads"},
    {"t", "To the timeline and back. Left and Right move a range, + and - size it, z zooms, Up and "
          "Down choose a thread. Or drag along it"},
    {"x, o", "Leave out the stacks with this function; keep only those"},
    {"b", "Only what ran in this function's binary or script"},
    {"w", "Wall time without idle waits"},
    {NULL, "Showing stacks"},
    {"r", "Start each stack at this function"},
    {"f", "A runtime's frames: folded, all, with built-ins, or none"},
    {"l", "Fold inlined functions into their callers"},
    {"g", "Add up by function, line or binary"},
    {NULL, "In a flame graph"},
    {"Colours",
     "Orange is a program, yellow and brown are libraries, green is Python, Java and the "
     "like, blue the kernel, grey a state, pink the reason that a stack is broken"},
    {"Italics", "An inlined function"},
    {"░", "Functions too thin for a box; zoom in to see them"},
    {0},
};

static void add_topics(struct sheet *sheet, const struct topic *topic)
{
    enum { KEYS_WIDTH = 12 };
    for (; topic->text; topic++) {
        if (!topic->keys) {
            sheet_add_heading(sheet, topic->text);
            continue;
        }
        AUTO_FREE char *lead =
            xformat(" %s%*s", topic->keys, KEYS_WIDTH - paint_width_of(topic->keys), "");
        sheet_add(sheet, LOOK_ACCENT | LOOK_BOLD, lead, LOOK_PLAIN, topic->text);
    }
}

static void write_help(struct sheet *sheet, struct scene *scene)
{
    (void)scene;
    add_topics(sheet, topics);
}

static void write_live_help(struct sheet *sheet, struct scene *scene)
{
    add_topics(sheet, live_topics);
    write_help(sheet, scene);
}

struct pane *help_pane(bool is_live)
{
    struct pane *pane = sheet_pane(is_live ? write_live_help : write_help);
    pane->hints = "↑↓\tscroll\tEsc\tback";
    pane->needs_no_figures = true;
    return pane;
}
