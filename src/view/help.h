/* The list of keys. docs/view.md has it too. */
#pragma once

#include "view/pane.h"

struct pane *help_pane(bool is_live);
