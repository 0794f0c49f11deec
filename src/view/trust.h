/* What was recorded, and all its caveats. */
#pragma once

#include "view/pane.h"

struct pane *trust_pane(void);
