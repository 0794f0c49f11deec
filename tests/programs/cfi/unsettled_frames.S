/* A program, nearly without CFI, in which some instructions have no one true row, or none that the code
 * shows. It calls each function with the arguments 0 and 1. */
#include "functions.inc"

	.globl	main
FUNCTION main
	push	%rbp
	mov	%rsp, %rbp
	push	%rbx
	push	%rax
	mov	$1, %ebx
1:	.irp	name, shallow, deep, host, guest, keeper, spoiler, uneven, uneven_abroad, evened, aligned, late
	mov	%ebx, %edi
	call	\name
	.endr
	dec	%ebx
	jns	1b
	xor	%eax, %eax
	mov	-8(%rbp), %rbx
	leave
	ret
END main

/* The paths join at two depths, one of them after a call. */
	.macro	UNEVEN name, callee
FUNCTION \name
	push	%rbx
	mov	%edi, %ebx
	test	%ebx, %ebx
	jz	1f
	sub	$16, %rsp
	call	\callee
1:	test	%ebx, %ebx
	jz	2f
	add	$16, %rsp
2:	pop	%rbx
	ret
END \name
	.endm

	UNEVEN	uneven, leaf
	UNEVEN	uneven_abroad, getpid@PLT

/* A register holds the difference. */
FUNCTION evened
	push	%rbx
	mov	%edi, %ebx
	shl	$4, %ebx
	jz	1f
	sub	$16, %rsp
	call	getpid@PLT
1:	add	%rbx, %rsp
	pop	%rbx
	ret
END evened

/* The frame's size depends on the stack pointer, as in what qhasm writes. */
FUNCTION aligned
	mov	%rsp, %r11
	and	$31, %r11
	add	$64, %r11
	sub	%r11, %rsp
	mov	%r11, (%rsp)
	mov	(%rsp), %r11
	add	%r11, %rsp
	ret
END aligned

FUNCTION leaf
	ret
END leaf

/* Two functions run one body at different depths. */
FUNCTION shallow
	push	%rbx
	lea	1f(%rip), %rdx
	jmp	body
1:	pop	%rbx
	ret
END shallow

FUNCTION deep
	sub	$40, %rsp
	lea	1f(%rip), %rdx
	jmp	body
1:	add	$40, %rsp
	ret
END deep

FUNCTION body
	xor	%eax, %eax
	jmp	*%rdx
END body

/* The body lies in a function that is whole by itself. */
FUNCTION host
	lea	1f(%rip), %rdx
	test	%edi, %edi
	jz	1f
.Lhosted:
	xor	%eax, %eax
	jmp	*%rdx
1:	ret
END host

FUNCTION guest
	push	%rbx
	lea	1f(%rip), %rdx
	jmp	.Lhosted
1:	pop	%rbx
	ret
END guest

/* The depths agree, but the slot holds another register. */
FUNCTION keeper
	push	%rbx
	lea	1f(%rip), %rdx
	jmp	slotted
1:	pop	%rbx
	ret
END keeper

FUNCTION spoiler
	push	%rbp
	lea	1f(%rip), %rdx
	jmp	slotted
1:	pop	%rbp
	ret
END spoiler

FUNCTION slotted
	xor	%eax, %eax
	jmp	*%rdx
END slotted

/* The FDE starts after the first push. */
FUNCTION late
	push	%rbx
	.cfi_startproc
	.cfi_def_cfa_offset 16
	.cfi_offset %rbx, -16
	call	leaf
	pop	%rbx
	.cfi_def_cfa_offset 8
	ret
	.cfi_endproc
END late
