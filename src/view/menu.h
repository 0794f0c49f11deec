/* The lists from which a metric, a process or a thread is chosen. Typing narrows them. */
#pragma once

#include "view/list.h"
#include "view/scene.h"

enum menu_kind { MENU_CLOSED, MENU_METRICS, MENU_PROCESSES, MENU_THREADS };

/* A zeroed one is closed. It keeps nothing of the profile, which may so change. */
struct menu {
    enum menu_kind kind;
    VECTOR(struct menu_item) items;
    VECTOR(const struct menu_item *) rows;
    struct list list;
    struct entry typed;
    struct string_pool texts;
};

#define MENU_HINTS "Enter\tchoose\tTab\tadd\tEsc\tcancel"

/* The scene must have a profile. */
void menu_open(struct menu *menu, const struct scene *scene, enum menu_kind kind);
void menu_close(struct menu *menu);

void menu_draw(struct menu *menu, struct area area);
void menu_press(struct menu *menu, struct scene *scene, struct key key);

/* Without showing the menu, chooses the item after the current one, or the one before. */
void menu_step(struct scene *scene, enum menu_kind kind, int step);
