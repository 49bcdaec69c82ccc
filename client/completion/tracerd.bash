# shellcheck shell=bash
# Completion for trace-attach, trace-report and tracerd. Options come from each program's own help.

_tracerd_offer() {
	mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen -W "$1" -- "$cur")
}

# Given the command that prints the help.
_tracerd_offer_options() {
	_tracerd_offer "$("$@" 2>/dev/null | sed -nE 's/^ +(-., +)?(--[a-z0-9-]+).*/\2/p')"
}

# Given the command that prints the help. True if the previous word is an option with a value.
_tracerd_offer_value() {
	local line
	[[ $prev =~ ^--?[a-zA-Z][a-z0-9-]*$ ]] || return
	line=$("$@" 2>/dev/null | grep -m1 -E -- "^ +($prev, +--[a-z0-9-]+|(-., +)?$prev)[= ][A-Z]") ||
		return
	if [[ $line =~ [=\ ](MODE|SOURCE|FORMAT)\ +(.*) ]]; then
		# The help lists the choices as "a (default), b or c".
		_tracerd_offer "$(sed -E 's/\([^)]*\)|,|\bor\b//g; s/[^a-z0-9 -]//g' <<<"${BASH_REMATCH[2]}")"
	elif [[ $line =~ [=\ ]DIR ]]; then
		_filedir -d
	elif [[ $line =~ [=\ ](FILE|PATH) ]]; then
		_filedir
	fi
	return 0
}

_tracerd_offer_processes() {
	local process pids=
	for process in /proc/[0-9]*; do
		[[ -r $process/exe ]] && pids+=" ${process##*/}"
	done
	_tracerd_offer "$pids"
}

_tracerd_complete() {
	# shellcheck disable=SC2034 # _init_completion sets them all.
	local cur prev words cword split i program help
	_init_completion -s || return
	program=${words[0]/#\~/$HOME}
	help=("$program" --help)

	case ${program##*/} in
	trace-attach)
		for ((i = 1; i < COMP_CWORD; i++)); do
			if [[ ${COMP_WORDS[i]} == -- ]]; then
				_command_offset $((i + 1))
				return
			fi
		done
		;;
	trace-report)
		if ((cword == 1)); then
			_tracerd_offer "--help --version $("${help[@]}" | sed -nE 's/^  ([a-z]+)  .*/\1/p')"
			return
		fi
		help=("$program" "${words[1]}" --help-all)
		;;
	esac

	if _tracerd_offer_value "${help[@]}"; then
		return
	elif [[ $cur == -* || ${program##*/} == tracerd ]]; then
		_tracerd_offer_options "${help[@]}"
	elif [[ ${program##*/} == trace-attach ]]; then
		_tracerd_offer_processes
	else
		_filedir
	fi
}

complete -F _tracerd_complete trace-attach trace-report tracerd
