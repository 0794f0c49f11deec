/* Tables of self and total cost. During a search they have only its matches. */
#pragma once

#include "view/pane.h"

struct pane *functions_pane(void);

/* By binary, or by source line. */
struct pane *totals_pane(void);
