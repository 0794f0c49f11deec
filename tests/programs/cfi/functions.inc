/* Macros for programs in assembly. */
	.macro	FUNCTION name
	.balign	16
	.type	\name, @function
\name:
	.endm

	.macro	END name
	.size	\name, . - \name
	.endm

	.section .note.GNU-stack, "", @progbits
	.text
