/* The call tree as a table, from the entry points down or from the running functions up. */
#pragma once

#include "view/pane.h"

struct pane *call_tree_pane(void);
