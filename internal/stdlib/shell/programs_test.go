//go:build unix

package shell

import (
	"os/exec"
	"strings"
	"testing"

	"go.starlark.net/starlark"
)

// checkValue binds a command's placeholders, and runs nothing.
func checkValue(r *rig, command any, options named, text string) error {
	c, err := r.build(command, options)
	if err != nil {
		return err
	}
	vars := mapping{data(named{"v": text}).(*starlark.Dict)}
	return (&job{command: c}).render(nil, vars)
}

func TestCodeTakesOnlyAPlainWord(t *testing.T) {
	r := newRig(t)
	for _, command := range []any{
		`ssh host ls {{v}}`, `ssh -p 22 host -t "ls '{{v}}'"`, `ssh $HOST "ls {{v}}"`, `$SUDO ssh host ls {{v}}`,
		`retry() { "$@"; }; retry ssh host ls {{v}}`, `ssh host "ls $(echo "$(echo {{v}})")"`,
		`ssh host ls "$(cat <<< {{v}})"`, `watch -n 1 ls {{v}}`, `parallel gzip -S {{v}} ::: a`,
		`timeout 5 ssh host ls {{v}}`, `python -c "print('{{v}}')"`, `/usr/bin/python3.12 -W ignore -uc {{v}}`,
		`python3 -c'print("{{v}}")'`, `uv run python -c {{v}}`, `python $FLAGS -c {{v}}`,
		`x=$(echo "$(python -c "$(echo {{v}})")")`, `python3 -c "-{{v}}"`, "python3 - <<'EOF'\nprint('{{v}}')\nEOF",
		`echo {{v}} | python3`, `python3 <(echo {{v}})`, `node -e {{v}}`, `node -pe {{v}}`, `node -p -e {{v}}`,
		`node --eval={{v}}`, `node -r m --input-type module -e {{v}}`, `node --max-old-space-size=9 -p {{v}}`,
		`perl -pi.bak -e 's/a/{{v}}/' f`, `perl -lane {{v}}`, `perl -i.save -e {{v}}`,
		`perl -MData::Dumper -e 1 -E {{v}}`, `ruby -rjson -ne {{v}}`, `awk '{ print "{{v}}" }' f`,
		`awk -F , -v a=b -- {{v}}`, `gawk -e {{v}}`, `awk $FLAGS {{v}}`, `find . -exec awk {{v}} {} +`,
		`psql db -Atc "SELECT '{{v}}'"`, `psql -h h --command={{v}}`, "psql -c '-- note\nSELECT {{v}}'",
		`psql db <<< {{v}}`, `docker exec mysql mysql -u root -p -e {{v}}`, `mysql db --execute {{v}}`,
		`ssh host 'psql db' <<< {{v}}`, `sqlite3 db "SELECT '{{v}}'"`, `sqlite3 -csv $DB .tables {{v}}`,
		`sqlite3 -cmd {{v}} db`, `sqlite3 db <<< {{v}}`, []string{"python3", "-c", "print('{{v}}')"},
		[]string{"sudo", "awk", "{{v}}"}, []string{"ssh", "host", "ls", "{{v}}"},
	} {
		if err := checkValue(r, command, nil, "a-1.b"); err != nil {
			t.Errorf("%v: %v", command, err)
		}
		if err := checkValue(r, command, nil, `a" "b`); err == nil || !strings.Contains(err.Error(), "plain word") {
			t.Errorf("%v: got %v", command, err)
		}
	}
	wantError(t, checkValue(r, []string{"psql"}, named{"stdin": "SELECT '{{v}}'"}, "it's"), "plain word")
}

func TestDataBesideCodeIsAnyText(t *testing.T) {
	r := newRig(t)
	for _, command := range []string{
		`python3 -c 'print(1)' {{v}} -c {{v}}`, `python3 tool.py -c {{v}}`, `python3 -m pytest -c {{v}}`,
		`python3 {{v}}`, `python3 -c 'print(input())' <<< {{v}}`, `python3 $SCRIPT <<< {{v}}`,
		`python3 -m json.tool <<< {{v}}`, `node app.js -e {{v}}`, `perl -pe 1 {{v}}`, `perl -I {{v}} tool.pl -e {{v}}`,
		`echo {{v}} | ruby -ne print`, `awk -F {{v}} -v a={{v}} 1 {{v}}`, `awk -f {{v}} {{v}}`, `echo {{v}} | awk 1`,
		`ssh -i {{v}} host cat <<< {{v}}`, `psql -d {{v}} -c 'COPY t FROM STDIN' <<< {{v}}`, `psql -f {{v}} {{v}}`,
		`mysql -p{{v}} {{v}} -e 'SELECT 1'`, `sqlite3 -separator {{v}} {{v}} .tables`, `parallel ls ::: {{v}}`,
		`grep python -c {{v}}`, `npm run watch {{v}}`, `cp awk {{v}}`, `echo {{v}} | tee python`,
		`ssh host 'python3 tool.py' <<< {{v}}`,
	} {
		if err := checkValue(r, command, nil, `a" "b`); err != nil {
			t.Errorf("%s: %v", command, err)
		}
	}
}

// The example in each message is accepted. Those of programs that are installed,
// and that need no server, are also run.
func TestAdviceWorks(t *testing.T) {
	const text = `-e it's "$(touch ran)" \n`
	r := newRig(t)
	options := named{"env": named{"VALUE": "{{v}}"}}
	for _, l := range languages {
		_, example, ok := strings.Cut(strings.Replace(l.advice, inEnv, ", as in ", 1), ", as in ")
		if !ok || l.advice == bash.advice {
			continue
		}
		example = strings.TrimSuffix(strings.ReplaceAll(example, "{{…}}", "{{v}}"), ", or send it through stdin")
		if err := checkValue(r, example, options, text); err != nil {
			t.Errorf("%s: %v", example, err)
		}
		program := strings.Fields(strings.TrimPrefix(example, "printf %s {{v}} > value; "))[0]
		if _, err := exec.LookPath(program); err != nil || !isOneOf(program, "sh python3 node perl ruby awk sqlite3") {
			continue
		}
		if got, err := r.run(strings.Replace(example, `echo "$1"`, `printf %s "$1"`, 1), options, named{"v": text}); got != text {
			t.Errorf("%s: got %q, %v", example, got, err)
		}
	}
}
