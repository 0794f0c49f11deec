/* Uses Lua's library. `call`, `pcall` and `resume` run a script that way in a second thread, while
 * the first has a state of its own. `idle` only works on tables. */
#include <lua5.4/lauxlib.h>
#include <lua5.4/lualib.h>
#include <pthread.h>
#include <string.h>
#include <time.h>

static void *run_script(void *argument)
{
    char **words = argument;
    lua_State *state = luaL_newstate();
    luaL_openlibs(state);
    if (strcmp(words[1], "resume") == 0)
        state = lua_newthread(state);
    luaL_loadfile(state, words[2]);
    if (strcmp(words[1], "resume") == 0)
        lua_resume(state, NULL, 0, &(int){0});
    else if (strcmp(words[1], "pcall") == 0)
        lua_pcall(state, 0, 0, 0);
    else
        lua_call(state, 0, 0);
    return NULL;
}

__attribute__((noinline)) static void use_tables(lua_State *state)
{
    for (int i = 0; i < 10000; i++) {
        lua_createtable(state, 10, 10);
        lua_settop(state, 0);
    }
}

int main(int count, char **words)
{
    lua_State *state = luaL_newstate();
    luaL_openlibs(state);
    (void)luaL_dostring(state, "local x = tostring(1)");
    if (count > 2) {
        pthread_t thread;
        pthread_create(&thread, NULL, run_script, words);
        return pthread_join(thread, NULL);
    }
    while (clock() < CLOCKS_PER_SEC / 3)
        use_tables(state);
    return 0;
}
