#include "base/language.h"

const struct language_names language_names[LANGUAGES] = {
    [LANGUAGE_NONE] = {"", ""},         [LANGUAGE_PYTHON] = {"Python", "py"},
    [LANGUAGE_JAVA] = {"Java", "java"}, [LANGUAGE_JAVASCRIPT] = {"JavaScript", "js"},
    [LANGUAGE_RUBY] = {"Ruby", "rb"},   [LANGUAGE_PHP] = {"PHP", "php"},
    [LANGUAGE_PERL] = {"Perl", "pl"},   [LANGUAGE_LUA] = {"Lua", "lua"},
};
