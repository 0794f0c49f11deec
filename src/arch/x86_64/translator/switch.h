/* Places in switch.S. */
#pragma once

void machine_leave_closed(void);
void machine_leave_open(void);
void machine_call_helper(void);

extern const char machine_resume[], machine_resume_end[];
extern const char machine_helper_trap_end[], machine_call_helper_end[];
extern const char machine_call_check[], machine_call_end[];
extern const char machine_copy_access[], machine_copy_end[];
