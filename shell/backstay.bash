# shellcheck shell=bash disable=SC2207
# Completion for bash. Commands and options come from --help, so they are never out of date.

_backstay_subcommands() {
    "$@" --help 2>/dev/null | sed -n '/^ Commands:/,/^ Options:/s/^  \([a-z]\+\) .*/\1/p'
}

# The values that an option of a command takes, where there are only a few.
_backstay_values() {
    case "$1 $2" in
    "export --format" | "export -f") echo folded svg html pprof speedscope firefox callgrind chrome ;;
    "report --view") echo flat top-down callers sites durations ;;
    "report --sort") echo self total ;;
    "diff --view") echo functions stacks ;;
    "annotate --only") echo source code ;;
    *" --frames") echo mixed builtins language all ;;
    *" --by") echo function line binary ;;
    *" --sampler") echo auto perf signal ;;
    esac
}

_backstay() {
    local cur prev values words cword i subcommands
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
    values=$(_backstay_values "${command[-1]}" "$prev")
    if [[ $values ]]; then
        COMPREPLY=($(compgen -W "$values" -- "$cur"))
    elif [[ $cur == -* ]]; then
        COMPREPLY=($(compgen -W "$("${command[@]}" --help | _parse_help -)" -- "$cur"))
        [[ ${COMPREPLY[0]-} != *= ]] || compopt -o nospace
    elif [[ $subcommands ]]; then
        COMPREPLY=($(compgen -W "$subcommands" -- "$cur"))
    else
        _filedir
    fi
}

complete -F _backstay backstay
