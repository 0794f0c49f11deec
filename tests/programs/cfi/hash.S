/* void hash_blocks(unsigned state[2], const void *data, size_t blocks)
 *
 * Shaped like the block function of a hash, without CFI: it aligns its stack, keeps the caller's
 * stack pointer in the frame, and uses %rbp for data. */
	.text
	.globl	hash_blocks
	.type	hash_blocks, @function
hash_blocks:
	mov	%rsp, %rax
	push	%rbx
	push	%rbp
	sub	$200, %rsp
	and	$-64, %rsp
	mov	%rax, 64(%rsp)
	mov	0(%rdi), %ebx
.Lblock:
	mov	(%rsi), %rbp
	bswap	%rbp
	mov	%rbp, (%rsp)
	mov	4(%rsp), %eax
	lea	0x3c6ef35f(%rbx, %rax), %ebx
	add	$64, %rsi
	dec	%rdx
	jnz	.Lblock
	add	%ebx, 0(%rdi)
	mov	64(%rsp), %rsi
	mov	-16(%rsi), %rbp
	mov	-8(%rsi), %rbx
	mov	%rsi, %rsp
	ret
	.size	hash_blocks, . - hash_blocks

	.section .note.GNU-stack, "", @progbits
