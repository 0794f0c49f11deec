/* Functions with bad CFI, for backtrace.c. Each calls its argument. */
	.text
	.globl	no_cfi, wrong_frame_size

	.type	no_cfi, @function
no_cfi:
	stmg	%r13, %r15, 104(%r15)
	aghi	%r15, -168
	std	%f10, 160(%r15)
	ldgr	%f10, %r2
	lgr	%r13, %r2
	basr	%r14, %r13
	ld	%f10, 160(%r15)
	lg	%r4, 280(%r15)
	lmg	%r13, %r15, 272(%r15)
	br	%r4
	.size	no_cfi, . - no_cfi

	.type	wrong_frame_size, @function
wrong_frame_size:
	.cfi_startproc
	stmg	%r14, %r15, 112(%r15)
	.cfi_offset %r14, -48
	.cfi_offset %r15, -40
	aghi	%r15, -320
	.cfi_def_cfa_offset 320
	xc	272(16, %r15), 272(%r15)
	basr	%r14, %r2
	lmg	%r14, %r15, 432(%r15)
	.cfi_def_cfa_offset 160
	br	%r14
	.cfi_endproc
	.size	wrong_frame_size, . - wrong_frame_size

	.section .note.GNU-stack, "", @progbits
