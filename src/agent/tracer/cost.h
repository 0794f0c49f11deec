/* Measures what timed hooks add to the times that they take, so that the recorder can take it off.
 */
#pragma once

/* Leaves the result in the channel. */
void cost_measure(void);
