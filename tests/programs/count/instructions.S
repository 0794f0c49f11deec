/* Instructions that a translation cannot just copy. It exits with 0 if each did what it should, and
 * otherwise with the line of the check that failed, less 256s. */
#define EXPECT(condition) mov $__LINE__, %edi; j##condition 9f; jmp exit; 9:
#define FUNCTION(name)    .type name, @function; name:
#define END(name)         .size name, . - name

	.globl _start
FUNCTION(_start)
	mov $3, %r15d
again:	/* The first turn goes through the engine, and the others through links. */

	/* Flags and the red zone last over jumps, calls and returns. */
	movq $77, -64(%rsp)
	mov $0x7fffffff, %eax
	add $1, %eax
	jmp 1f
1:	EXPECT(o)
	lea 2f(%rip), %rax
	jmp *%rax
2:	call keep_flags
	EXPECT(s)
	call set_carry
	EXPECT(c)
	mov $0, %ecx
	jmp 3f
3:	shl %cl, %eax
	inc %eax
	EXPECT(c)
	cmpq $77, -64(%rsp)
	EXPECT(e)

	/* The short branches. */
	mov $5, %ecx
	xor %eax, %eax
4:	inc %eax
	loop 4b
	jrcxz 5f
	inc %eax
5:	movabs $1 << 32, %rcx
	jecxz 6f
	inc %eax
6:	cmp $5, %eax
	EXPECT(e)

	/* A call that only fetches an address, one that guards a jump, and a return that pops more. */
	call 7f
7:	pop %rax
	lea 7b(%rip), %rcx
	cmp %rax, %rcx
	EXPECT(e)
	lea set_carry(%rip), %rax
	call thunk
	EXPECT(c)
	mov %rsp, %rbx
	push $1
	push $2
	call pop_two
	cmp %rsp, %rbx
	EXPECT(e)

	/* Targets in memory, reached through the registers that a translation borrows. */
	lea table(%rip), %rcx
	mov $1, %edx
	call *(%rcx, %rdx, 8)
	call *table(%rip)
	push table(%rip)
	call *(%rsp)
	pop %rax

	/* Relative operands, with immediates after them and with registers that they imply. */
	movl $5, word(%rip)
	addl $7, word(%rip)
	imul $3, word(%rip), %esi
	cmp $36, %esi
	EXPECT(e)
	mov pair(%rip), %rax
	mov pair + 8(%rip), %rdx
	mov $9, %ebx
	lock cmpxchg16b pair(%rip)
	EXPECT(e)
	movdqa pair(%rip), %xmm9

	/* A repeat counts once, backward too; a vector register lasts over the engine's work. */
	lea buffer + 99(%rip), %rdi
	mov $100, %ecx
	std
	mov $39, %eax
	syscall
	mov $100, %ecx
	rep stosb
	cld
	lea buffer - 1(%rip), %rax
	cmp %rax, %rdi
	EXPECT(e)
	xor %eax, %eax
	cpuid
	movq %xmm9, %rax
	cmp $9, %rax
	EXPECT(e)

	/* A system call leaves its return address in RCX. */
	mov $39, %eax
	syscall
8:	lea 8b(%rip), %rax
	cmp %rax, %rcx
	EXPECT(e)

	call run_on
	dec %r15d
	jnz again
	xor %edi, %edi
exit:	mov $60, %eax
	syscall
END(_start)

FUNCTION(keep_flags)
	ret
END(keep_flags)

FUNCTION(run_on)
	nop
END(run_on)

FUNCTION(set_carry)
	stc
	ret
END(set_carry)

FUNCTION(thunk)
	call 1f
	ud2
1:	mov %rax, (%rsp)
	ret
END(thunk)

FUNCTION(pop_two)
	ret $16
END(pop_two)

	.data
	.balign 16
pair:	.quad 0, 0
table:	.quad keep_flags, set_carry
word:	.long 0
buffer:	.skip 100

	.section .note.GNU-stack, "", @progbits
