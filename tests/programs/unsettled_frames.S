/* A program without CFI in which some instructions have no one true row, or none that the code
 * shows. It calls each function with the arguments 0 and 1. */
#include "functions.inc"

	.globl	main
FUNCTION main
	push	%rbx
	mov	$1, %ebx
1:	.irp	name, shallow, deep, host, guest, keeper, spoiler
	mov	%ebx, %edi
	call	\name
	.endr
	dec	%ebx
	jns	1b
	xor	%eax, %eax
	pop	%rbx
	ret
END main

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
