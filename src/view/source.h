/* The chosen function's lines and instructions: side by side, or in a narrow terminal one above the
 * other. */
#pragma once

#include "view/pane.h"

struct pane *source_pane(void);
