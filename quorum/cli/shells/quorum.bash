_quorum() {
    local kind name
    COMPREPLY=()
    {
        read -r kind
        while IFS= read -r name; do COMPREPLY+=("$name"); done
    } <<< "$(command quorum completion bash --line="${COMP_LINE:0:COMP_POINT}" --word="$2" 2>/dev/null)"
    case $kind in
        file) compopt -o default 2>/dev/null ;;
        dir) compopt -o dirnames 2>/dev/null ;;
    esac
    return 0
}
complete -F _quorum quorum
