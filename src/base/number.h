/* strtol for the code of agents. From glibc 2.38 on, <stdlib.h> turns that name into one which no
 * earlier glibc has, and an agent must load with 2.35 wherever it was built. */
#pragma once

long number_parse(const char *text, char **end, int base) __asm__("strtol");
