/* Calls `check` with each setting of the status flags, and a value in each register that a callee
 * may change. Fails unless all arrive. */

#define STATUS_FLAGS 0x8d5
#define SCRATCH      rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11

	.text
	.type	check, @function
check:
	.cfi_startproc
	pushf
	.cfi_adjust_cfa_offset 8
	xor	%rbx, (%rsp)
	testl	$STATUS_FLAGS, (%rsp)
	jnz	1f
	.set	value, 0
	.irp	register, SCRATCH
	.set	value, value + 1
	sub	%rbx, %\register
	cmp	$value, %\register
	jne	1f
	.endr
	pop	%rax
	.cfi_adjust_cfa_offset -8
	ret
1:	ud2
	.cfi_endproc
	.size	check, . - check

	.globl	main
	.type	main, @function
main:
	.cfi_startproc
	push	%rbx
	.cfi_adjust_cfa_offset 8
	.cfi_offset %rbx, -16
	mov	$4096, %ebx
1:	push	%rbx
	.cfi_adjust_cfa_offset 8
	andq	$STATUS_FLAGS, (%rsp)
	popf
	.cfi_adjust_cfa_offset -8
	.set	value, 0
	.irp	register, SCRATCH
	.set	value, value + 1
	lea	value(%rbx), %\register
	.endr
	call	check
	dec	%ebx
	jnz	1b
	xor	%eax, %eax
	pop	%rbx
	.cfi_adjust_cfa_offset -8
	ret
	.cfi_endproc
	.size	main, . - main

	.section .note.GNU-stack, "", @progbits
