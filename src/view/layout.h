/* Draws the whole screen: the rows around the pane, and the pane. */
#pragma once

#include "view/desk.h"

/* The picture reaches the terminal at paint_end. */
void layout_draw(struct desk *desk);
