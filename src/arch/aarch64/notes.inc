/* Ends a file of assembly: it needs no executable stack, and has its marks for BTI. Without the
 * second note, linking it would turn BTI off for the whole program. */
    .section .note.GNU-stack, "", %progbits

    .section .note.gnu.property, "a"
    .p2align 3
    .word 4, 16, 5 /* the sizes of name and contents; NT_GNU_PROPERTY_TYPE_0 */
    .asciz "GNU"
    .word 0xc0000000, 4, 1, 0 /* GNU_PROPERTY_AARCH64_FEATURE_1_AND, its size, BTI, padding */
