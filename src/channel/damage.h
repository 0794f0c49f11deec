/* What the user is told if shared memory holds something that no agent writes. */
#pragma once

#define DAMAGE_TEXT                                                                                \
    "the data is damaged, since the program wrote over memory that it shares with backstay; look " \
    "for a stray write in the program"
