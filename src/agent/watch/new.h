/* Stands in front of C++ new and delete in all their forms. */
#pragma once

void new_start(void);
