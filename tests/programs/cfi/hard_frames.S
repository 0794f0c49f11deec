/* A program whose frames are hard to infer, without any CFI. It calls each function with the
 * arguments 0 to 2. */
#include "functions.inc"

	.globl	main
FUNCTION main
	push	%rbx
	mov	$2, %ebx
1:	.irp	name, realigned, split, table, continuation, sharer, shared, private, probed, moving, counted, dying, lopsided, lopsided_abroad, relieved
	mov	%ebx, %edi
	call	\name
	.endr
	dec	%ebx
	jns	1b
	xor	%eax, %eax
	pop	%rbx
	ret
END main

FUNCTION leaf
	ret
END leaf

/* The old stack pointer is in a register, then only in a slot. */
FUNCTION realigned
	mov	%rsp, %rax
	push	%rbp
	and	$-64, %rsp
	sub	$64, %rsp
	mov	%rax, 8(%rsp)
	xor	%ebp, %ebp
	xor	%eax, %eax
	call	leaf
	mov	8(%rsp), %rsi
	mov	-8(%rsi), %rbp
	mov	%rsi, %rsp
	ret
END realigned

FUNCTION split.cold
	xor	%r12d, %r12d
	call	leaf
	jmp	.Lwarm
END split.cold

/* The cases of a jump table lie after the return. */
FUNCTION table
	sub	$24, %rsp
	lea	.Lcases(%rip), %rdx
	movslq	(%rdx,%rdi,4), %rax
	add	%rdx, %rax
	jmp	*%rax
.Lcase0:
	add	$24, %rsp
	ret
.Lcase1:
	push	%rax
	pop	%rax
	jmp	.Lcase0
.Lcase2:
	call	leaf
	add	$24, %rsp
	ret
END table

	.section .rodata
.Lcases:
	.long	.Lcase0 - .Lcases, .Lcase1 - .Lcases, .Lcase2 - .Lcases
	.text

FUNCTION split
	push	%r12
	test	%edi, %edi
	jz	split.cold
.Lwarm:	pop	%r12
	ret
END split

/* Jumps to one of two labels, by way of a register. */
FUNCTION continuation
	push	%r14
	lea	1f(%rip), %r14
	lea	2f(%rip), %rax
	test	%edi, %edi
	cmovz	%rax, %r14
	jmp	*%r14
	.byte	0x0f, 0x0b
1:	pop	%r14
	ret
	.balign	16
2:	call	leaf
	pop	%r14
	ret
END continuation

FUNCTION shared
	push	%r13
	mov	$1, %r13d
.Lbody:	add	%rdi, %r13
	pop	%r13
	ret
END shared

FUNCTION sharer
	push	%r13
	mov	$2, %r13d
	jmp	.Lbody
END sharer

/* Its subroutine destroys rbp, and keeps r11, which alone knows the frame. */
FUNCTION private
	push	%rbp
	mov	%rsp, %r11
	and	$-32, %rsp
	call	middle
	mov	%r11, %rsp
	pop	%rbp
	ret
END private

FUNCTION middle
	call	destroyer
	ret
END middle

FUNCTION destroyer
	lea	7(%rbp), %rbp
	ret
END destroyer

/* The stack pointer moves in a loop, down to a known limit. */
FUNCTION probed
	lea	-12288(%rsp), %r11
1:	sub	$4096, %rsp
	orq	$0, (%rsp)
	cmp	%r11, %rsp
	jne	1b
	xor	%r11d, %r11d
	add	$12288, %rsp
	ret
END probed

/* The stack pointer moves in a loop, and the slot that knows the frame moves with it. */
FUNCTION moving
	push	%rsp
1:	push	(%rsp)
	dec	%edi
	jns	1b
	pop	%rsp
	ret
END moving

/* The code after the inner loop knows how far that has moved the stack pointer. */
FUNCTION counted
	mov	%rsp, %rax
	and	$-64, %rsp
	push	%rax
	xor	%eax, %eax
1:	mov	$40, %ecx
2:	push	(%rsp)
	dec	%ecx
	jnz	2b
	add	$320, %rsp
	dec	%edi
	jns	1b
	pop	%rsp
	ret
END counted

/* One path allocates and calls before the two join. */
	.macro	LOPSIDED name, callee
FUNCTION \name
	push	%rbx
	mov	%rsp, %rbx
	test	%edi, %edi
	jz	1f
	sub	$64, %rsp
	call	\callee
1:	xor	%eax, %eax
	mov	%rbx, %rsp
	pop	%rbx
	ret
END \name
	.endm

	LOPSIDED lopsided, leaf
	LOPSIDED lopsided_abroad, getpid@PLT

/* The callee pops its arguments. */
FUNCTION relieved
	push	%rbx
	mov	%rsp, %rbx
	push	$1
	push	$2
	call	popper
	xor	%eax, %eax
	mov	%rbx, %rsp
	pop	%rbx
	ret
END relieved

FUNCTION popper
	ret	$16
END popper

/* A callee destroys the frame pointer. */
FUNCTION unpointed
	push	%rbp
	mov	%rsp, %rbp
	call	destroyer
	pop	%rbp
	ret
END unpointed

/* What follows the call that does not return has another depth. */
FUNCTION dying
	cmp	$1, %edi
	je	1f
	push	%rbx
	cmp	$3, %edi
	je	2f
	pop	%rbx
	jmp	1f
2:	call	abort@PLT
1:	xor	%eax, %eax
	ret
END dying

	.ascii	"Data may lie among the code: PSVW^_[X\303"
