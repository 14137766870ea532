#compdef quorum

_quorum() {
    local line="${words[1,CURRENT-1]} $QIPREFIX$PREFIX"
    local -a answer=("${(@f)$(command quorum completion zsh --line="$line" 2>/dev/null)}")
    local -a names=("${(@)answer[2,-1]}")
    case $answer[1] in
        file) compset -P '--*='; _files ;;
        dir) compset -P '--*='; _files -/ ;;
        *) _describe quorum names ;;
    esac
}

if [[ $zsh_eval_context[-1] == loadautofunc ]]; then
    _quorum "$@"
else
    compdef _quorum quorum
fi
