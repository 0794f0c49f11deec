/* Between translated code, the engine and the kernel. */
#include <sys/syscall.h>

#include "arch/x86_64/translator/layout.h"

#define FLAGS_FOREIGN_TO_C 0x40400 /* the direction, and the check of alignment */

	.intel_syntax noprefix
	.text

.macro label name
	.globl \name
	.hidden \name
\name:
.endm

.macro function name
	.type \name, @function
	label \name
.endm

.macro each_kept_register operation
	\operation rbx, 24
	\operation rbp, 40
	\operation rsi, 48
	\operation rdi, 56
	.irp number, 8, 9, 10, 11, 12, 13, 14, 15
	\operation r\number, 8*\number
	.endr
.endm

.macro save register, offset
	mov [rax + \offset], \register
.endm

.macro restore register, offset
	mov \register, [rax + \offset]
.endm

function machine_leave_closed
	mov gs:[SPILLED_RAX], rax
	mov gs:[SPILLED_RCX], rcx
	mov gs:[SPILLED_RDX], rdx
	jmp 1f
function machine_leave_open
	mov eax, gs:[SPILLED_FLAGS]
	add al, 0x7f
	sahf
1:	mov rax, gs:[FAST_MACHINE]
	each_kept_register save
	save rsp, 32
	save rcx, THREAD_TARGET
	.irp offset, 0, 8, 16
	mov rcx, gs:[FAST_SPILLED + \offset]
	save rcx, \offset
	.endr
	mov rsp, [rax + THREAD_STACK]
	pushfq
	pop rcx
	save rcx, THREAD_FLAGS
	test ecx, FLAGS_FOREIGN_TO_C
	jz machine_run
	push 0
	popfq
function machine_run
	mov rdi, gs:[FAST_MACHINE]
	mov rsp, [rdi + THREAD_STACK]
	call [rdi + THREAD_DISPATCH]
	mov gs:[FAST_RESUME_AT], rax
/* A signal from here on sends the thread back to machine_run: its registers are still saved. */
label machine_resume
	mov rax, gs:[FAST_MACHINE]
	cmp dword ptr [rax + THREAD_HAS_SIGNAL], 0
	jne machine_run
	push [rax + THREAD_FLAGS]
	popfq
	each_kept_register restore
	restore rsp, 32
	restore rcx, 8
	restore rdx, 16
	restore rax, 0
	jmp gs:[FAST_RESUME_AT]
label machine_resume_end

/* RAX has the thread, EDX the exit, and RCX what must stay there. A signal does not step through
 * the helper, but is noticed after it. */
function machine_call_helper
	mov dword ptr gs:[FAST_IS_IN_HELPER], 1
	.irp register, rcx, rsi, rdi, r8, r9, r10, r11
	push \register
	.endr
	mov rdi, rax
	mov esi, edx
	mov rdx, rcx
	pushfq
	test dword ptr [rsp], FLAGS_FOREIGN_TO_C
	push 0
	jz 2f
	popfq
	push 0
2:	call [rax + THREAD_HELPER]
	pop rax
	test dword ptr [rsp], FLAGS_FOREIGN_TO_C
	jz 3f
	push [rsp]
	popfq
3:	pop rax
	.irp register, r11, r10, r9, r8, rdi, rsi, rcx
	pop \register
	.endr
	mov dword ptr gs:[FAST_IS_IN_HELPER], 0
	mov rax, gs:[FAST_MACHINE]
	cmp dword ptr [rax + THREAD_HAS_SIGNAL], 0
	jne 1f
	ret
1:	int3
label machine_helper_trap_end
	ret
label machine_call_helper_end

/* Takes a number and six arguments, as the functions below get them. */
.macro load_call
	mov rax, rdi
	mov rdi, [rsi]
	mov rdx, [rsi + 16]
	mov r10, [rsi + 24]
	mov r8, [rsi + 32]
	mov r9, [rsi + 40]
	mov rsi, [rsi + 8]
.endm

function machine_own_call
	load_call
	syscall
label machine_own_call_end
	ret

function machine_program_call
	load_call
	syscall
	ret

/* To restart a call, the kernel steps back to its instruction; RCX then shows that it has run. */
function machine_interruptible_call
	mov r11, rdx
	load_call
	xor ecx, ecx
label machine_call_check
	cmp dword ptr [r11 + THREAD_HAS_SIGNAL], 0
	jne 1f
	syscall
label machine_call_end
	ret
1:	mov rax, -512 /* CALL_NOT_STARTED */
	ret

/* The child of a vfork must not touch this stack. */
function machine_spawn
	push rbx
	push rbp
	mov rbx, rdx
	mov rbp, rcx
	load_call
	syscall
	test rax, rax
	jz 1f
	pop rbp
	pop rbx
	ret
1:	mov rdi, rbx
	mov rsi, rsp
	mov rsp, [rbx + THREAD_STACK]
	call rbp

function machine_exit_thread
	mov dword ptr [rdi + THREAD_IS_ALIVE], 0
	mov edi, esi
	mov eax, SYS_exit
	syscall

function machine_copy
	mov rcx, rdx
	mov eax, 1
label machine_copy_access
	rep movsb
label machine_copy_end
	ret

function machine_signal_return
	mov eax, SYS_rt_sigreturn
	syscall

	.section .note.GNU-stack, "", @progbits
