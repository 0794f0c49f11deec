/* Functions whose first bytes cannot simply be overwritten. Nothing pads between them unless it says
 * so. Each takes and returns a long, and awkward.c checks the results. */
.macro function name
	.globl	\name
	.type	\name, @function
\name:
	.cfi_startproc
.endm

.macro end name
	.cfi_endproc
	.size	\name, . - \name
.endm

/* Keeps islands out of a short jump's reach. */
.macro wall
	.cfi_startproc
	.cfi_undefined rip
	.rept	75
	jmp	*%rax
	.endr
	.cfi_endproc
.endm

	.data
counter: .quad	0
hundred: .quad	100
to_doubled: .quad doubled

	.text
/* Its instructions can make way for islands. */
function long_sum
	mov	%rdi, %rax
	.rept	25
	add	$1, %rax
	.endr
	ret
end long_sum

function one_byte
	ret
end one_byte

function three_bytes
	mov	%edi, %eax
	ret
end three_bytes

function short_tail_call
	jmp	.Ldoubled
end short_tail_call

function falls_through
	inc	%edi
end falls_through

function doubled
.Ldoubled:
	lea	(%rdi,%rdi), %rax
	ret
end doubled

function loop_to_third_byte
	xor	%eax, %eax
1:	add	%edi, %eax
	dec	%edi
	jnz	1b
	ret
end loop_to_third_byte

	.p2align 4
function loop_to_second_byte
	push	%rdi
	.cfi_adjust_cfa_offset 8
1:	incq	(%rsp)
	dec	%edi
	jnz	1b
	pop	%rax
	.cfi_adjust_cfa_offset -8
	ret
end loop_to_second_byte

	.p2align 4
function tight_loop_to_start
1:	shr	%edi
	jnc	1b
	mov	%edi, %eax
	ret
end tight_loop_to_start

	.p2align 4
function short_loop_to_start
1:	mov	%rdi, %rax
	shr	%rdi
	test	$1, %al
	jz	1b
	ret
end short_loop_to_start

	.p2align 4
function loop_through_cold_part
.Lagain:
	mov	%rdi, %rax
	test	$1, %al
	jz	loop_through_cold_part.cold
	ret
end loop_through_cold_part

	.p2align 4
function short_branch
	test	%edi, %edi
	jz	1f
	mov	%edi, %eax
	ret
1:	mov	$1, %eax
	ret
end short_branch

	.p2align 4
function branch_on_rcx
	mov	%edi, %ecx
	jrcxz	1f
	dec	%ecx
1:	lea	1(%rcx), %eax
	ret
end branch_on_rcx

	.p2align 4
function relative_load
	mov	hundred(%rip), %rax
	add	%rdi, %rax
	ret
end relative_load

function relative_store
	movq	$7, counter(%rip)
	mov	counter(%rip), %rax
	ret
end relative_store

/* A case of its table is its third byte. */
	.p2align 4
function table_to_third_byte
	xor	%eax, %eax
.Lmore:	inc	%eax
	xor	%ecx, %ecx
	dec	%edi
	setz	%cl
	lea	.Lcases(%rip), %rdx
	movslq	(%rdx,%rcx,4), %rcx
	add	%rdx, %rcx
	jmp	*%rcx
.Ldone:	ret
end table_to_third_byte

	.p2align 4
function table_to_start
.Lhalve: shr	%edi
	mov	%edi, %eax
	setc	%cl
	movzbl	%cl, %ecx
	lea	.Lhalving_cases(%rip), %rdx
	movslq	(%rdx,%rcx,4), %rcx
	add	%rdx, %rcx
	jmp	*%rcx
.Lodd:	ret
end table_to_start

	.section .rodata
	.p2align 2
.Lcases: .long	.Lmore - .Lcases, .Ldone - .Lcases
.Lhalving_cases: .long .Lhalve - .Lhalving_cases, .Lodd - .Lhalving_cases
	.text

/* The next three return 0 if their callee saw the true return address. */
.macro check_return
1:	lea	1b(%rip), %rcx
	sub	%rcx, %rax
.endm

	.p2align 4
function return_address
.Lreturn_address:
	mov	(%rsp), %rax
	ret
end return_address

function direct_call
	call	.Lreturn_address
	check_return
	ret
end direct_call

function register_call
	call	*%rdi
	check_return
	ret
end register_call

	.p2align 4
function stack_call
	push	%rdi
	.cfi_adjust_cfa_offset 8
	{disp8} call *0(%rsp)
	check_return
	pop	%rcx
	.cfi_adjust_cfa_offset -8
	ret
end stack_call

function relative_call
	call	*to_doubled(%rip)
	ret
end relative_call

/* A private convention: everything is an argument. */
function sum_of_all
	adc	%rcx, %rax
	.irp	r, rdx, rsi, rdi, r8, r9, r10, r11
	add	%\r, %rax
	.endr
	movq	%xmm15, %rcx
	add	%rcx, %rax
	ret
end sum_of_all

function private_convention
	.irp	r, rax, rcx, rdx, rsi, r8, r9, r10, r11, xmm15
	movq	%rdi, %\r
	.endr
	stc
	call	sum_of_all
	ret
end private_convention

function fills_red_zone
	.irp	depth, 8, 16, 24, 64, 128
	mov	%rdi, -\depth(%rsp)
	.endr
	jmp	reads_red_zone
end fills_red_zone

function reads_red_zone
	xor	%eax, %eax
	.irp	depth, 8, 16, 24, 64, 128
	add	-\depth(%rsp), %rax
	.endr
	ret
end reads_red_zone

/* No island is near, so these borrow the bytes that follow as a distance. */
	wall
function lonely_byte
	ret
end lonely_byte
	.byte	0, 0, 0, 0x50
	wall
function lonely_pair
	mov	%edi, %eax
.Llonely_return:
	ret
end lonely_pair
	.byte	0, 0, 0x58
	wall

/* Those bytes lead back into the program. */
function hopeless_byte
	ret
end hopeless_byte
	.byte	0x10, 0, 0, 0
	wall

	.type	loop_through_cold_part.cold, @function
loop_through_cold_part.cold:
	.cfi_startproc
	shr	%rdi
	jmp	.Lagain
	jmp	.Llonely_return
end loop_through_cold_part.cold

	.section .note.GNU-stack, "", @progbits
