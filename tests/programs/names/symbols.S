/* Symbols as assembly has them. Every piece is 16 bytes long, and `first` is the first. */
#define PIECE .fill 16, 1, 0x90
#define FUNCTION(name) .globl name; .type name, @function; name:

	.text
FUNCTION(first)
	PIECE
label_in_sized:
	PIECE
FUNCTION(nested)
	PIECE
	.size	nested, . - nested
	PIECE
	.size	first, . - first
	PIECE

FUNCTION(unsized_with_cfi)
	.cfi_startproc
	PIECE
label_in_fde:
	PIECE
	.cfi_endproc
	PIECE

FUNCTION(unsized)
	PIECE
unsized.loop:
	PIECE
	.cfi_startproc
	PIECE
	.cfi_endproc

untyped:
	PIECE
	.type	table, @object
table:
	PIECE

FUNCTION(__internal)
FUNCTION(public64)
	.weak	pub
	.type	pub, @function
pub:
FUNCTION(public)
	.type	p, @function
p:
	PIECE
	.irp	name, __internal, public64, pub, public, p
	.size	\name, 16
	.endr

	.section .note.GNU-stack, "", @progbits
