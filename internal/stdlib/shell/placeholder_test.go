//go:build unix

package shell

import (
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/lang/value"
)

// contexts are scripts that print the text of want, with @ standing for the value of v.
var contexts = []struct{ script, want string }{
	{`printf '<%s>' {{v}}`, `<@>`},
	{`printf '<%s>' a{{v}}b "c{{v}}d" 'e{{v}}f' {{ v }}{{v}}`, `<a@b><c@d><e@f><@@>`},
	{`env printf '<%s>' {{v}} "{{v}}" '{{v}}'`, `<@><@><@>`},
	{`echo "<" {{v}} ">" | cat`, `< @ >`},
	{`printf '<%s>' $'\t{{v}}\t' $"{{v}}"`, "<\t@\t><@>"},
	{`printf '<%s>' \{{v}} "\{{v}}" '\{{v}}' \\{{v}} "\\{{v}}"`, `<@><\@><\@><\@><\@>`},
	{`printf '<%s>' $'\{{v}}' $'${{v}}'`, `<\@><$@>`},
	{`printf '<%s>' ${{v}} "${{v}}" '${{v}}' \${{v}} "\${{v}}"`, `<$@><$@><$@><$@><$@>`},
	{`x=1; printf '<%s>' "$x{{v}}"`, `<1@>`},
	{`printf "<{{v}}>%s" !`, `<@>!`},
	{`printf {{v}}; printf .`, `@.`},
	{"cat <<EOF\n<{{v}}> \\{{v}} ${{v}} '{{v}}' \"{{v}}\"\nEOF", `<@> \@ $@ '@' "@"`},
	{"cat <<'EOF'\n<{{v}}> $HOME `x` \\{{v}} \\\\ ${{v}}\\\n.\nEOF", "<@> $HOME `x` \\@ \\\\ $@\\\n."},
	{"cat <<\"E F\" && cat <<\\G\n{{v}}$a\nE F\n{{v}}$b\nG", "@$a\n@$b"},
	{"cat <<EOF\n{{v}}EOF\necho .\nEOF", "@EOF\necho ."},
	{"cat <<-EOF\n\t{{v}}\t.\n\tEOF", "@\t."},
	{"cat <<-'EOF'\n\t{{v}}\t$.\n\tEOF", "@\t$."},
	{"x=$(cat <<'EOF'\n{{v}}.\nEOF\n); printf %s \"$x\"", "@."},
	{"cat <<EOF\n${u:-{{v}}} $(printf %s. {{v}})\nEOF", "@ @."},
	{`cat <<< {{v}}; echo .`, "@\n."},
	{`x={{v}}; export y={{v}}; z="{{v}}" printenv z y; printf '<%s>' "$x"`, "@\n@\n<@>"},
	{`f() { local x={{v}}; printf '<%s>' "$x" "$1"; }; f {{v}}`, "<@><@>"},
	{`a=({{v}} "{{v}}"); a[2]={{v}}; printf '<%s>' "${a[@]}"`, "<@><@><@>"},
	{`for x in {{v}}; do printf '<%s>' "$x"; done`, "<@>"},
	{`case x{{v}} in x{{v}}?) echo long;; x{{v}}) echo same;; esac; case _other_ in {{v}}) echo glob;; esac`, "same"},
	{`[[ {{v}} == {{v}} && _other_ != {{v}} && x{{v}} =~ ^x{{v}}$ && x{{v}} =~ ^(x{{v}})$ ]] && echo same`, "same"},
	{`[ {{v}} = {{v}} ] && test x{{v}} != y && echo same`, "same"},
	{"printf '<%s>' \"$(printf %s. {{v}})\" \"`printf %s. {{v}} '{{v}}'`\"", "<@.><@.@.>"},
	{`cat <(printf %s. {{v}})`, "@."},
	{`printf '<%s>' ${u:-{{v}}} "${u:-{{v}}}" "${u:-"{{v}}"}" ${u:-'{{v}}'}`, "<@><@><@><@>"},
	{`x={{v}}.; y=a; printf '<%s>' "${x#{{v}}}" "${y/a/{{v}}}"`, "<.><@>"},
	{`printf '<%s>' {a,{{v}}}.`, "<a.><@.>"},
	{"echo a # {{v}} {{unknown}}\necho b", "a\nb"},
	{"cat <<EOF || [[ -n a ]];\n{{v}}.\nEOF", "@."},
	{`printf '<%s>' "${u:-'a {{v}}'}" "${u:-${w:-'{{v}}'}}" "${u:-a\{{v}}}"`, `<'a @'><'@'><a\@>`},
	{"x=1; cat <<EOF\n${x:+AND a = '{{v}}'}\nEOF", "AND a = '@'"},
	{`: ${u:={{v}}}; x=a; y=${x/a/{{v}}}; printf '<%s>' "$u" "$y"`, "<@><@>"},
	{`echo -e "<\t{{v}}" {{v}}.; echo -eE . {{v}}.`, "<\t@ @.\n. @."},
	{`x={{v}}5; printf "${x#{{v}}}"; echo -e "${x/{{v}}5/6}"`, "56"},
	{`IFS=a; set -u; printf '<%s>' {{v}}`, "<@>"},
}

// checkContexts runs every context directly where it can, and in bash.
func checkContexts(t *testing.T, r *rig, text string, choose func(int) bool) {
	t.Helper()
	for i, context := range contexts {
		if !choose(i) {
			continue
		}
		want := strings.ReplaceAll(context.want, "@", text)
		for _, script := range []string{context.script, "set +x; " + context.script} {
			if got, err := r.run(script, nil, named{"v": text}); got != want || err != nil {
				t.Errorf("%s\nwith %q: got %q, %v; want %q", script, text, got, err, want)
			}
		}
	}
	if got, err := r.run([]string{"printf", "<%s>", "{{v}}", "a{{v}}"}, nil, named{"v": text}); got != "<"+text+"><a"+text+">" {
		t.Errorf("arguments with %q: got %q, %v", text, got, err)
	}
	if left, _ := os.ReadDir(r.dir); len(left) > 0 {
		t.Fatalf("%q made the file %s", text, left[0].Name())
	}
}

var fragments = []string{
	"'", `"`, `\`, `\\`, `\n`, "\n", "\nEOF\n", "\r\n", "\t", " ", "*", "?", "[a-z]", "~", "$", "$HOME", "${x}",
	"$(touch ran)", "`touch ran`", "; touch ran;", "a[$(touch ran)]", "&", "|", ">ran", "#", "{a,b}", "{{v}}", "}", ")",
	"%s", "%", "-n", "-v", "!", "=", "é", "\xff", "\x01", "\x7f", marker(0), slotName(0), "_starflow_end",
}

func TestPlaceholderArrivesByteForByte(t *testing.T) {
	r := newRig(t)
	for _, text := range []string{"", "*", strings.Join(fragments, "")} {
		checkContexts(t, r, text, func(int) bool { return true })
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 30 {
		text := hostileText(random)
		checkContexts(t, r, text, func(int) bool { return random.IntN(12) == 0 })
	}
}

// FuzzCompile builds commands, and never runs them.
func FuzzCompile(f *testing.F) {
	for _, context := range contexts {
		f.Add(context.script)
	}
	r := newRig(f)
	f.Fuzz(func(t *testing.T, source string) {
		if c, err := r.build(source, nil); err == nil && strings.Contains(c.script, markerStart) {
			t.Errorf("a marker is left in %q", c.script)
		}
	})
}

func TestValues(t *testing.T) {
	r := newRig(t)
	vars := named{
		"list": []string{"a b", "", "*"}, "empty": []string{}, "n": 2, "padded": " 010\n", "minus": -1, "yes": starlark.True,
		"file": "a b*", "name": "x", "id": "007", "code": "a[$i]", "large": strings.Repeat("é'", 1<<16),
		"tool": []string{"echo", "hi"},
	}
	for _, c := range []struct{ script, want string }{
		{`printf '<%s>' {{list}} {{empty}} "{{list}}" {{yes}}`, `<a b><><*><["a b","","*"]><true>`},
		{`for x in {{empty}} {{list}}; do printf '<%s>' "$x"; done`, `<a b><><*>`},
		{`a=({{list}}); x={{list}}; echo ${#a[@]} "$x"`, `3 ["a b","","*"]`},
		{`echo $(({{n}} * {{padded}} - {{minus}}))`, "21"},
		{`a=(x y z); s=abcd; echo ${a[{{n}}]} ${s:{{n}}} ${s:{{minus}}}`, "z cd d"},
		{`[[ {{n}} -lt {{padded}} ]] && let x={{n}}+1 && echo $x`, "3"},
		{`for ((i = 0; i < {{n}}; i++)); do echo $i{{file}}; done`, "0a b*\n1a b*"},
		{`echo hi > {{file}}; cat < {{file}}; echo $(($(wc -l < {{file}})+1))`, "hi\n2"},
		{`export "{{name}}={{file}}"; printenv x`, "a b*"},
		{`read -r -p {{file}} {{name}} <<< {{file}}; echo "$x"`, "a b*"},
		{`echo $(({{n}} + 1)) {{code}}`, "3 a[$i]"},
		{`declare -A m; m=([{{id}}]=a); declare m[{{id}}x]=b; echo ${m[007]} ${m[007x]}`, "a b"},
		{`sh -c 'echo "$1"' sh {{file}}`, "a b*"},
		{`printf '<%s>' ${u:-{{list}}} ${u:-{{empty}}} ${u:={{name}}}`, "<a b><><*><x>"},
		{`x={{file}}5; echo $((${x#{{file}}} + 2))`, "7"},
		{`declare -A m=([007]=2); m[{{file}}]=1; m[{{file}}x]=3; echo "${m[{{file}}]}" ${m["{{id}}"]} "${m['a b*x']}"`, "1 2 3"},
		{`export "PART_{{n}}={{file}}"; printenv PART_2`, "a b*"},
		{`{{tool}} there`, "hi there"},
		{`printf %s {{large}} | wc -c | tr -d ' '`, "196608"},
		{`echo $(wc -c <<< {{large}})`, "196609"},
		{`: {{file}}; env | grep -c 'a b' || true`, "0"},
		{`set -a; : {{file}}; env | grep -c 'a b' || true`, "0"},
		{`echo '{{.Names}}' {{"{{"}}x}}`, "{{.Names}} {{x}}"},
	} {
		for _, script := range []string{c.script, "set +x; " + c.script} {
			if got, err := r.run(script, nil, vars); got != c.want || err != nil {
				t.Errorf("%s: got %.100q, %v; want %q", script, got, err, c.want)
			}
		}
	}
}

func TestRefusedWhenBuilt(t *testing.T) {
	r := newRig(t)
	for _, command := range []any{
		`eval {{v}}`, `command eval "echo {{v}}"`, `eval "$(echo {{v}})"`, `trap 'rm {{v}}' EXIT`, `alias x={{v}}`,
		`sh -c {{v}}`, `/bin/bash -lc "echo {{v}}"`, `bash -o pipefail -e -c -- 'echo {{v}}'`, `"$SHELL" -c {{v}}`,
		`\sh '-c' {{v}}`, `env A=1 sh -c "{{v}}"`, `sudo -u x bash -c "{{v}}"`, `ls | xargs -n1 sh -c "echo {{v}}"`,
		`find . -exec sh -c {{v}} \;`, `su x -c {{v}}`, `env -S {{v}}`, `echo $(sh -c {{v}})`, `source <(echo {{v}})`,
		`bash <(echo {{v}})`, "sh <<EOF\n{{v}}\nEOF", "sudo bash -s a <<'EOF'\n{{v}}\nEOF", `bash <<< {{v}}`,
		"cat <<EOF | sh\n{{v}}\nEOF", `echo {{v}} | sh`, `printf %s {{v}} | cat | env bash`, `{ sh; } <<< {{v}}`,
		`ssh host <<< {{v}}`, `. /dev/stdin <<< {{v}}`, `ssh host bash -s <<< {{v}}`, `bash -es -- a <<< {{v}}`,
		`ssh host 'bash -s' <<< {{v}}`, `ssh host "cd /srv && sudo bash" <<< {{v}}`, `ssh $OPTIONS "$HOST" <<< {{v}}`,
		`ssh "${o[@]}" me@host <<< {{v}}`, `ssh $OPTIONS prod <<< {{v}}`, `ssh $OPTIONS $HOST <<< {{v}}`,
		`bash $FLAGS <<< {{v}}`, `bash $FLAGS -c {{v}}`, `$SUDO bash <<< {{v}}`,
		`retry() { "$@"; }; retry bash <<< {{v}}`, `echo {{v}} | ssh "$@" prod`, `sudo su - app <<< {{v}}`,
		`sudo -iu app <<< {{v}}`, `echo {{v}} | xargs -I{} sh -c 'gzip {}'`,
		`xargs -P4 -I % bash -c 'gzip %' <<< {{v}}`, `set -ea; f() { echo {{v}}; }; bash -c f`,
		`set -o allexport; f() { echo {{v}}; }`, `docker run image sh -c "echo {{v}}"`,
		`f() { echo {{v}}; }; export -f f`, `up-load() { echo {{v}}; }; declare -fx up-load`,
		`f() { echo {{v}}; }; bash -c "$(declare -f); f"`, []string{"sh", "-c", "echo {{v}}"},
		[]string{"env", "bash", "-ec", "{{v}}"}, []string{"cmd.exe", "/C", "echo", "{{v}}"},
	} {
		t.Run("", func(t *testing.T) {
			_, err := r.build(command, nil)
			wantError(t, err, "pass it ")
			if t.Failed() {
				t.Log(command)
			}
		})
	}
	for script, want := range map[string]string{
		"echo a\nif {{v}}; then":                 "in line 2: if {{v}}; then",
		`ssh $HOST cat <<< {{v}}`:                "put it in double quotes",
		"cat <<E || [[ a ]]\n{{v}}\nE":           "semicolon at the end of line 1",
		`docker inspect -f '{{json .Config}}' a`: `{{"{{"}} for the braces`,
		`echo "a`:                                "bad shell syntax",
		" # nothing":                             "empty",
		"echo \x00":                              "cannot hold",
		"cat <<{{v}}\nx\n{{v}}":                  "{{v}}",
		`echo {1..{{v}}}`:                        "seq",
		`declare -a x={{v}}`:                     "parentheses",
		`x=(); declare x={{v}}`:                  "parentheses",
		`{{v}}() { :; }`:                         "{{v}}",
		`echo @({{v}})`:                          "cannot stand",
		strings.Repeat("(", 1<<18):               "limit",
	} {
		_, err := r.build(script, nil)
		wantError(t, err, want)
	}
	_, err := r.build("sh", named{"stdin": "echo {{v}}"})
	wantError(t, err, "pass it in env")
	_, err = r.build("ssh $OPTIONS prod", named{"stdin": "echo {{v}}"})
	wantError(t, err, "pass it in env")
	_, err = r.build(starlark.Tuple{data("echo"), value.Secret{Name: "T"}}, nil)
	wantError(t, err, "env or stdin")

	for _, script := range []string{
		`curl {{v}} | sh`, `bash {{v}} {{v}}`, `bash run.sh -c {{v}}`, `bash run.sh <<< {{v}}`, `echo sh -c {{v}}`,
		`echo {{v}} | grep bash`, `env - cat <<< {{v}}`, `bash -s -- {{v}} <<< 'echo "$1"'`, `gcc -c {{v}}`,
		`sh -c cat <<< {{v}}`, `trap cleanup {{v}}`, `env grep -S {{v}}`, `ssh -i {{v}} {{v}} cat <<< {{v}}`,
		`ssh host 'cat > f && bash f' <<< {{v}}`, `ssh "$HOST" cat <<< {{v}}`, `su app -c cat <<< {{v}}`,
		`sudo -iu app psql <<< {{v}}`, `ssh -i $KEY host cat <<< {{v}}`, `ssh $HOST 'cat > f' <<< {{v}}`,
		`ssh $OPTIONS "$HOST" cat <<< {{v}}`, `bash "$SCRIPT" <<< {{v}}`, `$DOCKER export {{v}}`,
		`grep $FLAGS bash <<< {{v}}`, `sudo -S -v <<< {{v}}`, `echo {{v}} | xargs -I{} sh -c 'gzip "$1"' sh {}`,
		`g() { :; }; export -f g; g {{v}}`, `grep bash -c {{v}}`, `sudo grep sh -c {{v}}`, `git grep bash -c {{v}}`,
	} {
		if _, err := r.build(script, nil); err != nil {
			t.Errorf("%s: %v", script, err)
		}
	}
}

func TestRefusedValues(t *testing.T) {
	r := newRig(t)
	vars := named{
		"v": "a[$(touch ran)]", "none": nil, "nul": "a\x00b", "list": []string{"a"}, "holes": starlark.Tuple{starlark.None},
		"secret": value.Secret{Name: "T"}, "half": starlark.Float(0.5),
	}
	for want, scripts := range map[string][]string{
		"whole number": {
			`echo $(({{v}}))`, `echo $[{{v}}]`, `(({{half}}))`, `let x={{v}}`, `let "x = {{v}}"`, `echo ${a[{{v}}]}`,
			`a[{{v}}]=1`, `a=([{{v}}]=1)`, `echo ${s:{{v}}}`, `echo ${s:0:{{v}}}`, `[[ "{{v}}" -eq 1 ]]`,
			`declare -i x={{v}}`, `declare -i x; x={{v}}`, `declare -i "x={{v}}"`, `for ((i = {{v}}; ; )); do :; done`,
			`echo >&{{v}}`, `RANDOM={{v}}`, `echo $((${u:-{{v}}}))`, `declare -ia x=({{v}})`,
		},
		"expands twice": {`declare -A m; declare m[{{v}}]=1`, `f() { local -A a; }; a=([{{v}}]=1)`},
		"plain name":    {`read {{v}}`, `unset {{v}}`, `printf -v {{v}} x`, `[ -v {{v}} ]`, `[[ -v {{v}} ]]`, `declare "{{v}}=1"`, `declare -n x={{v}}`},
		"name[$…]": {
			`x={{v}}; echo $((x))`, `x={{v}}; y=x; echo $((y))`, `f() { [[ $1 -eq 0 ]]; }; f {{v}}`,
			`x=0; read x <<< {{v}}; ((x))`, `echo $(($(echo {{v}})))`, `x={{v}}; echo ${!x}`,
			`for x in {{v}}; do echo ${a[x]}; done`, `x={{v}}; read "$x"`, `x={{v}}; for y in x; do ((y)); done`,
			`x={{v}}; a=(x); echo $((a[0]))`, `x={{v}}; [[ -v $x ]]`,
			`f() { local -A a; }; a[{{v}}]=1`,
		},
		"through stdin":        {`echo {{nul}}`},
		"split or globbed":     {`echo ${u:={{v}}}`, `x=a; for y in ${x/a/"{{v}}"}; do :; done`},
		"None":                 {`echo {{none}}`, `echo "{{none}}"`, `echo {{holes}}`},
		"joined to other":      {`echo --tags={{list}}`},
		"secret":               {`echo {{secret}}`},
		`unknown name "lisst"`: {`echo {{lisst}}`},
	} {
		for _, script := range scripts {
			if _, err := r.run(script, nil, vars); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%s: got error %v, want one with %q", script, err, want)
			}
		}
	}
	_, err := r.run(`echo $((N))`, named{"env": named{"N": "{{v}}"}}, vars)
	wantError(t, err, "name[$…]")
	if left, _ := os.ReadDir(r.dir); len(left) > 0 {
		t.Errorf("a value was run, and made %s", left[0].Name())
	}
}

func TestDescribeAndRefs(t *testing.T) {
	r := newRig(t)
	c, err := r.build(`tag {{v}} "{{v}}" {{list}} # {{old}}`, named{"env": named{"A": "{{a}}"}, "stdin": "{{b}}", "cwd": "{{c}}"})
	if err != nil {
		t.Fatal(err)
	}
	r.world.Secrets.Add("T", "to'ken")
	got, err := c.Describe(mapping{data(named{"v": "it's", "list": []string{"a", "to'ken"}}).(*starlark.Dict)}, &r.world.Secrets)
	if want := `tag 'it'\''s' "it's" a '***' # {{old}}`; got != want {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
	names := ""
	for _, ref := range c.Refs() {
		names += ref.Name + " "
	}
	if names != "v v list a c b " {
		t.Errorf("got the references %s", names)
	}
}
