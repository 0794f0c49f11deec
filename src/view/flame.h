/* A flame graph that zooms. The heaviest boxes stand at the left, where names have room. */
#pragma once

#include "analysis/tree/branches.h"
#include "view/pane.h"

struct pane *flame_pane(enum branching direction);
