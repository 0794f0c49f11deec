/* To be built without unwind information. */
void call_bare(void (*function)(void))
{
    function();
}
