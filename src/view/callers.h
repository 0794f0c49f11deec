/* The chosen function between its callers and its callees. */
#pragma once

#include "view/pane.h"

struct pane *callers_pane(void);
