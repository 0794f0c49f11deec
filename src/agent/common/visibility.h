/* The agents are compiled to show the program no name but those marked. */
#pragma once

#define EXPORTED __attribute__((visibility("default")))
#define HIDDEN   __attribute__((visibility("hidden")))
