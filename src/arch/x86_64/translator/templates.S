/* Pieces of translated code. They are copied, and their holes filled; they never run here.
 * Each is a struct template, as emit.c has it. */
#include "arch/x86_64/translator/layout.h"

	.intel_syntax noprefix

.macro template name
	.section .rodata.template_code, "a"
8:
	.section .data.rel.ro.templates, "aw"
	.balign 8
	.globl template_\name
	.hidden template_\name
template_\name:
	.quad 8b
	.section .rodata.template_code, "a"
.endm

/* Marks the last bytes of the instruction before. */
.macro hole kind, size=4
7:
	.section .data.rel.ro.templates, "aw"
	.byte \kind, 7b - 8b - \size
	.section .rodata.template_code, "a"
.endm

.macro end
	hole 0xff, 0
.endm

/* Large enough to make the assembler leave a whole hole. */
#define ANY  0x7fffffff
#define WIDE 0x7fffffffffffffff

.macro away condition
	{disp32} j\condition 1f
1:	hole HOLE_PLACE
.endm

/* Gives the context in ECX what is uncharged. Changes RCX and RDX. */
.macro charge
	add rcx, gs:[FAST_CONTEXTS]
	mov rdx, gs:[FAST_UNCHARGED]
	add [rcx + CONTEXT_EVENTS], rdx
	mov qword ptr gs:[FAST_UNCHARGED], 0
.endm

/* Counts a call to the first hole's function, from the site in EDX and the context in ECX. The
 * second hole is that function's part of the hash. Leaves the new context in EAX. */
.macro count_call
	imul eax, edx, CONTEXT_SITE_FACTOR
	lea eax, [rax + rcx + ANY]
	hole HOLE_SECOND
	imul eax, eax, CONTEXT_MIX_FACTOR
	shr eax, CONTEXT_HASH_SHIFT
	and eax, gs:[FAST_BUCKET_MASK]
	add rax, gs:[FAST_BUCKETS]
	mov eax, [rax]
	add rax, gs:[FAST_CONTEXTS]
	shl rdx, 32
	or rdx, rcx
	cmp rdx, [rax + CONTEXT_PARENT]
	away ne
	cmp dword ptr [rax + CONTEXT_FUNCTION], ANY
	hole HOLE_FIRST
	away ne
	inc qword ptr [rax + CONTEXT_CALLS]
	sub rax, gs:[FAST_CONTEXTS]
.endm

/* Makes the context in EAX the current one, and that of the frame at RCX. */
.macro fill_frame
	mov gs:[FAST_CONTEXT], eax
	mov [rcx + FRAME_CONTEXT], eax
	mov dword ptr [rcx + FRAME_FUNCTION], ANY
	hole HOLE_FIRST
.endm

template spill
	mov gs:[SPILLED_RAX], rax
	mov gs:[SPILLED_RCX], rcx
	mov gs:[SPILLED_RDX], rdx
end

template unspill
	mov rax, gs:[SPILLED_RAX]
	mov rcx, gs:[SPILLED_RCX]
	mov rdx, gs:[SPILLED_RDX]
end

template save_flags
	lahf
	seto al
	mov gs:[SPILLED_FLAGS], eax
end

template restore_flags
	mov eax, gs:[SPILLED_FLAGS]
	add al, 0x7f /* overflows if it is 1 */
	sahf
end

template push_address
	movabs rax, WIDE
	hole HOLE_WIDE, 8
	push rax
end

template load_target
	movabs rcx, WIDE
	hole HOLE_WIDE, 8
end

template pop_more
	lea rsp, [rsp + ANY]
	hole HOLE_FIRST
end

template count
	inc qword ptr gs:[ANY]
	hole HOLE_FIRST
	add qword ptr gs:[FAST_UNCHARGED], ANY
	hole HOLE_SECOND
end

template count_keeping_flags
	mov gs:[SPILLED_RAX], rax
	mov rax, gs:[ANY]
	hole HOLE_FIRST
	lea rax, [rax + 1]
	mov gs:[ANY], rax
	hole HOLE_FIRST
	mov rax, gs:[FAST_UNCHARGED]
	lea rax, [rax + ANY]
	hole HOLE_SECOND
	mov gs:[FAST_UNCHARGED], rax
	mov rax, gs:[SPILLED_RAX]
end

template site
	mov dword ptr gs:[FAST_SITE], ANY
	hole HOLE_FIRST
end

template exit
	mov dword ptr gs:[FAST_EXIT], ANY
	hole HOLE_FIRST
end

template leave_closed
	jmp gs:[ROUTINE_LEAVE_CLOSED]
end

template leave_open
	jmp gs:[ROUTINE_LEAVE_OPEN]
end

template helper
	mov gs:[SPILLED_OTHER], rsp
	mov rax, gs:[FAST_MACHINE]
	mov rsp, [rax + THREAD_STACK]
	mov edx, ANY
	hole HOLE_FIRST
	call gs:[ROUTINE_HELPER]
	mov rsp, gs:[SPILLED_OTHER]
end

template lookup
	movzx eax, cx
	lea rdx, [rip + ANY]
	hole HOLE_TABLE
	mov eax, [rdx + rax * 4]
	lea rdx, [rip + ANY]
	hole HOLE_PLACE
	add rax, rdx
	jmp rax
end

template landing
	movabs rax, WIDE
	hole HOLE_WIDE, 8
	cmp rax, rcx
	away ne
end

/* Within a direct recursion a call has no site, as in frames.c. */
template gate_of_call
	mov rax, gs:[FAST_TOP]
	cmp rsp, [rax + FRAME_SLOT]
	away ae
	cmp rax, gs:[FAST_LAST]
	away ae
	mov ecx, [rax + FRAME_CONTEXT]
	mov edx, gs:[FAST_SITE]
	cmp dword ptr [rax + FRAME_FUNCTION], ANY
	hole HOLE_FIRST
	jne 2f
	cmp dword ptr [rax - FRAME_SIZE + FRAME_FUNCTION], ANY
	hole HOLE_FIRST
	jne 2f
	xor edx, edx
2:	count_call
	charge
	mov rcx, gs:[FAST_TOP]
	add rcx, FRAME_SIZE
	mov gs:[FAST_TOP], rcx
	mov [rcx + FRAME_SLOT], rsp
	fill_frame
end

/* The callee takes the place of the function that jumps to it. */
template gate_of_tail_call
	mov rax, gs:[FAST_TOP]
	cmp rsp, [rax + FRAME_SLOT]
	away ne
	mov eax, [rax + FRAME_CONTEXT]
	add rax, gs:[FAST_CONTEXTS]
	mov ecx, [rax + CONTEXT_PARENT]
	mov edx, [rax + CONTEXT_SITE]
	count_call
	mov ecx, gs:[FAST_CONTEXT]
	charge
	mov rcx, gs:[FAST_TOP]
	fill_frame
end

template gate_of_jump
	mov rax, gs:[FAST_TOP]
	cmp rsp, [rax + FRAME_SLOT]
	away a
	cmp dword ptr [rax + FRAME_FUNCTION], ANY
	hole HOLE_FIRST
	away ne
end

template gate_of_return
	mov rax, gs:[FAST_TOP]
	lea rdx, [rsp - 8]
	cmp rdx, [rax + FRAME_SLOT]
	away ne
	cmp dword ptr [rax - FRAME_SIZE + FRAME_FUNCTION], ANY
	hole HOLE_FIRST
	away ne
	mov ecx, [rax + FRAME_CONTEXT]
	charge
	sub rax, FRAME_SIZE
	mov gs:[FAST_TOP], rax
	mov eax, [rax + FRAME_CONTEXT]
	mov gs:[FAST_CONTEXT], eax
end

template begin_check
	mov gs:[SPILLED_RAX], rax
	mov gs:[SPILLED_RCX], rcx
end

/* RAX has bytes of code, and the hole is what they should be, negated. No flag changes. */
template compare_code
	movabs rcx, WIDE
	hole HOLE_WIDE, 8
	lea rcx, [rcx + rax]
	jrcxz 2f
	away mp
2:
end

template end_check
	mov rax, gs:[SPILLED_RAX]
	mov rcx, gs:[SPILLED_RCX]
end

	.section .note.GNU-stack, "", @progbits
