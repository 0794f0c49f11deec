/* Functions with bad CFI, for backtrace.c. Each calls its argument. */
	.text
	.globl	no_cfi, wrong_frame_size

	.type	no_cfi, %function
no_cfi:
	hint	27 /* pacibsp */
	stp	x19, x30, [sp, -32]!
	str	d8, [sp, 16]
	fmov	d8, x0
	mov	x19, x0
	blr	x19
	ldr	d8, [sp, 16]
	ldp	x19, x30, [sp], 32
	hint	31 /* autibsp */
	ret
	.size	no_cfi, . - no_cfi

	.type	wrong_frame_size, %function
wrong_frame_size:
	.cfi_startproc
	str	x30, [sp, -16]!
	.cfi_def_cfa_offset 16
	.cfi_offset x30, -16
	stp	xzr, xzr, [sp, -16]!
	blr	x0
	add	sp, sp, 16
	ldr	x30, [sp], 16
	.cfi_def_cfa_offset 0
	.cfi_restore x30
	ret
	.cfi_endproc
	.size	wrong_frame_size, . - wrong_frame_size

	.section .note.GNU-stack, "", %progbits
