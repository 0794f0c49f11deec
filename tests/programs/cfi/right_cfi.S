/* Functions whose CFI is right for reasons that inference does not follow, or only just. */
#include "functions.inc"

	.macro	FRAMED name
FUNCTION \name
	.cfi_startproc
	push	%rbp
	.cfi_def_cfa_offset 16
	.cfi_offset %rbp, -16
	mov	%rsp, %rbp
	.endm

	.macro	UNFRAME name
	leave
	.cfi_def_cfa %rsp, 8
	ret
	.cfi_endproc
END \name
	.endm

FUNCTION register_in_vector
	.cfi_startproc
	push	%rbx
	.cfi_def_cfa_offset 16
	movq	%rbx, %xmm0
	.cfi_register %rbx, %xmm0
	xor	%ebx, %ebx
	pop	%rbx
	.cfi_def_cfa_offset 8
	.cfi_restore %rbx
	ret
	.cfi_endproc
END register_in_vector

FRAMED cfa_through_vector
	movq	%rsp, %xmm0
	movq	%xmm0, %rax
	.cfi_def_cfa_register %rax
UNFRAME cfa_through_vector

FRAMED size_in_register
	mov	$64, %eax
	sub	%rax, %rsp
	.cfi_adjust_cfa_offset 64
	push	%rax
	.cfi_adjust_cfa_offset 8
UNFRAME size_in_register

FRAMED counted_pushes
	.cfi_def_cfa_register %rbp
	mov	$4, %ecx
1:	push	%rax
	dec	%ecx
	jnz	1b
	.cfi_def_cfa %rsp, 48
UNFRAME counted_pushes

FRAMED arguments_popped
	push	$1
	.cfi_adjust_cfa_offset 8
	call	popper
	.cfi_adjust_cfa_offset -8
UNFRAME arguments_popped

FUNCTION popper
	ret	$8
END popper

FRAMED space_from_callee
	mov	$64, %eax
	call	allocator
	.cfi_adjust_cfa_offset 64
UNFRAME space_from_callee

FUNCTION allocator
	.cfi_startproc
	.cfi_undefined %rip
	pop	%rcx
	sub	%rax, %rsp
	push	%rcx
	ret
	.cfi_endproc
END allocator

FRAMED push_by_callee
	call	pusher
	.cfi_adjust_cfa_offset 8
UNFRAME push_by_callee

FUNCTION pusher
	.cfi_startproc
	.cfi_undefined %rip
	pop	%rax
	push	%rbx
	jmp	*%rax
	.cfi_endproc
END pusher

/* The CFA need not be the caller's stack pointer. */
FUNCTION own_rule_for_sp
	.cfi_startproc
	.cfi_def_cfa_offset 0
	.cfi_offset %rip, 0
	.cfi_val_offset %rsp, 8
	ret
	.cfi_endproc
END own_rule_for_sp

FUNCTION usual_rule_for_sp
	.cfi_startproc
	.cfi_val_offset %rsp, 0
	ret
	.cfi_endproc
END usual_rule_for_sp

FUNCTION computed_frame
	.cfi_startproc
	mov	%rsp, %rax
	.cfi_def_cfa_register %rax
	mov	%rsp, %r11
	and	$31, %r11
	sub	%r11, %rsp
	add	%r11, %rsp
	.cfi_def_cfa_register %rsp
	ret
	.cfi_endproc
END computed_frame

/* The CFI takes the slot for a copy of the stack pointer, which came there through a vector. */
FUNCTION slot_through_vector
	.cfi_startproc
	movq	%rsp, %xmm0
	push	%rbx
	.cfi_def_cfa_offset 16
	.cfi_offset %rbx, -16
	movq	%xmm0, -8(%rsp)
	.cfi_escape 0x0f, 5, 0x77, 0x78, 0x06, 0x23, 8 /* cfa=[rsp-8]+8 */
	pop	%rbx
	.cfi_def_cfa %rsp, 8
	ret
	.cfi_endproc
END slot_through_vector
