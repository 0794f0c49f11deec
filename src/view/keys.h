/* Gives each key to whatever has the focus, and serves those that work in every pane. */
#pragma once

#include "view/desk.h"

/* Returns whether the key meant anything. */
bool keys_press(struct desk *desk, struct key key);
