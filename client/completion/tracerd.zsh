#compdef trace-attach trace-report tracerd
# Options come from each program's own help.

setopt localoptions extendedglob

local program=${~words[1]} line text value action name dashes=$words[(i)--]
local -a help=($program --help) specs subcommands match mbegin mend

case $service in
trace-attach)
	if ((dashes < CURRENT)); then
		shift $dashes words
		((CURRENT -= dashes))
		_normal
		return
	fi
	specs=('1:process:_pids')
	;;
trace-report)
	if ((CURRENT == 2)); then
		for line in ${(f)"$($help 2>/dev/null)"}; do
			[[ $line == (#b)'  '([a-z]##)' '' '##(*) ]] && subcommands+="$match[1]:$match[2]"
		done
		_describe subcommand subcommands
		return
	fi
	help=($program $words[2] --help-all)
	shift words
	((CURRENT--))
	specs=('*:trace:_files')
	;;
esac

for line in ${(f)"$($help 2>/dev/null)"}; do
	[[ $line == (#b)' '##(-?', '|)(--[a-z0-9-]##)([= ][A-Z][^ ]#|'[='[^ ]#|)' '##(*) ]] || continue
	name=$match[2] value=${match[3]#[= ]} text=$match[4]
	case $value in
	# The help lists the choices as "a (default), b or c".
	MODE | SOURCE | FORMAT) action="(${${${text//\([^)]#\)}// or / }//[^a-z0-9 -]})" ;;
	DIR) action='_files -/' ;;
	FILE | PATH) action=_files ;;
	*) action=' ' ;;
	esac
	text="[${text//[\[\]]}]"
	case $value in
	'' | \[*) specs+=("$name$text" ${match[1]:+"${match[1]%, }$text"}) ;;
	*)
		value=":${${value%%\[*}:l}:$action"
		specs+=("*$name=$text$value" ${match[1]:+"${match[1]%, }+$text$value"})
		;;
	esac
done
_arguments $specs
