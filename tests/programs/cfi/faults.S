/* Each function takes a callback, which most of them call, and is named for the state of its CFI. */
	.macro	FUNCTION name
	.section .text.\name, "ax", @progbits
	.balign	16
#ifdef PADDING
	.fill	PADDING, 1, 0xcc
#endif
	.globl	\name
	.type	\name, @function
\name:
	.endm

FUNCTION sound
	.cfi_startproc
	push	%rbx
	.cfi_def_cfa_offset 16
	.cfi_offset %rbx, -16
	call	*%rdi
	pop	%rbx
	.cfi_def_cfa_offset 8
	ret
	.cfi_endproc
	.size	sound, . - sound

FUNCTION no_cfi
	push	%rbp
	sub	$32, %rsp
	xor	%ebp, %ebp
	call	*%rdi
	add	$32, %rsp
	pop	%rbp
	ret
	.size	no_cfi, . - no_cfi

FUNCTION wrong_frame_size
	.cfi_startproc
	sub	$40, %rsp
	.cfi_def_cfa_offset 40
	movq	$0, 32(%rsp)		/* the first instruction with a wrong CFA */
	call	*%rdi
	add	$40, %rsp
	.cfi_def_cfa_offset 8
	ret
	.cfi_endproc
	.size	wrong_frame_size, . - wrong_frame_size

FUNCTION forgotten_register
	.cfi_startproc
	push	%r13
	.cfi_def_cfa_offset 16
	mov	%rdi, %r13
	call	*%r13
	pop	%r13
	.cfi_def_cfa_offset 8
	ret
	.cfi_endproc
	.size	forgotten_register, . - forgotten_register

FUNCTION borrowed_return_slot
	.cfi_startproc
	mov	(%rsp), %rcx
	mov	%rdi, (%rsp)
	mov	%rcx, (%rsp)
	ret
	.cfi_endproc
	.size	borrowed_return_slot, . - borrowed_return_slot

FUNCTION not_code
	push	%rbx
	.byte	0x06, 0x07
	ret
	.size	not_code, . - not_code

	.section .note.GNU-stack, "", @progbits
