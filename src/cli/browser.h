/* Shows a page in the user's browser. */
#pragma once

#include "base/error.h"

/* Starts $BROWSER, or else xdg-open, and leaves it running by itself. Under sudo the browser runs
 * as the user who typed that, and the page becomes theirs. Waits only long enough to see it fail.
 */
MUST_CHECK struct error *browser_open(const char *page_path);
