# shellcheck shell=bash disable=SC2207
# Completion for bash. Commands and options come from --help, so they are never out of date.

_backstay_subcommands() {
    "$@" --help 2>/dev/null | sed -n '/^ Commands:/,/^ Options:/s/^  \([a-z]\+\) .*/\1/p'
}

_backstay() {
    local cur words cword i subcommands
    _init_completion -s || return
    local command=("${words[0]}")
    subcommands=$(_backstay_subcommands "${command[@]}")
    for ((i = 1; i < cword; i++)); do
        if [[ ${words[i]} == -- ]]; then
            _command_offset $((i + 1))
            return
        elif grep -qxF -- "${words[i]}" <<<"$subcommands"; then
            command+=("${words[i]}")
            subcommands=$(_backstay_subcommands "${command[@]}")
        fi
    done
    if [[ $cur == -* ]]; then
        COMPREPLY=($(compgen -W "$("${command[@]}" --help | _parse_help -)" -- "$cur"))
        [[ ${COMPREPLY[0]-} != *= ]] || compopt -o nospace
    elif [[ $subcommands ]]; then
        COMPREPLY=($(compgen -W "$subcommands" -- "$cur"))
    else
        _filedir
    fi
}

complete -F _backstay backstay
