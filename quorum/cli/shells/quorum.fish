function __quorum_complete
    set -l line (commandline --cut-at-cursor --current-process | string collect)
    set -l answer (command quorum completion fish --line="$line" 2>/dev/null)
    set -l path (commandline --cut-at-cursor --current-token | string replace --regex -- '^--[^=]*=' '')
    switch "$answer[1]"
        case file
            __fish_complete_path "$path"
        case dir
            __fish_complete_directories "$path"
        case plain
            string join -- \n $answer[2..]
    end
end
complete --command quorum --no-files --arguments '(__quorum_complete)'
