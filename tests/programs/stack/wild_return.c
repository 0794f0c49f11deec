/* Returns to address 0, with another return address on top of the stack. For x86-64. */
__asm__(".text; .type guilty, @function; guilty: .cfi_startproc; push $0; .cfi_def_cfa_offset 16;"
        "ret; .cfi_endproc; .size guilty, . - guilty");
void guilty(void);

int main(void)
{
    guilty();
    return 0;
}
