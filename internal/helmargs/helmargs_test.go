package helmargs

import (
	"slices"
	"strings"
	"testing"

	"github.com/getdeck/deck/internal/reference"
)

// read returns the arguments of entries, which a | parts, with each value in angle brackets.
func read(entries string) (text string, plain bool) {
	arguments, plain := Parse(strings.Split(entries, "|"))
	var words []string
	for _, a := range arguments {
		if a.HasValue {
			a.Flag += "<" + a.Value + ">"
		}
		words = append(words, a.Flag)
	}
	return strings.Join(words, " "), plain
}

func TestEntriesThatAreAPieceOfACommandLine(t *testing.T) {
	for entries, want := range map[string]string{
		`--set a=1 --set z=2`:                      `--set<a=1> --set<z=2>`,
		`--set=a=1 --set-string=z=2 --wait`:        `--set<a=1> --set-string<z=2> --wait`,
		`--skip-tests --no-hooks=true -n web`:      `--skip-tests --no-hooks=true -n<web>`,
		`--set a=1 -f v.yaml -f /etc/w.yml`:        `--set<a=1> -f<v.yaml> -f</etc/w.yml>`,
		`--set a=1 -a made.up/v1`:                  `--set<a=1> -a<made.up/v1>`,
		`--set a=1 --wait --timeout 5m`:            `--set<a=1> --wait --timeout<5m>`,
		`--set a=1 --atomic`:                       `--set<a=1> --atomic`,
		`--version >=1.0 <2.0 --made-up`:           `--version<>=1.0 <2.0> --made-up`,
		`--set a=b c --set z=it's --set y=Bob's`:   `--set<a=b c> --set<z=it's> --set<y=Bob's>`,
		`--username me --password p#1;& --devel`:   `--username<me> --password<p#1;&> --devel`,
		`--set a=$(touch x) --set z=$HOME`:         `--set<a=$(touch x)> --set<z=$HOME>`,
		`--set a\.b=x\,y -f C:\dir\v.yaml --wait`:  `--set<a\.b=x\,y> -f<C:\dir\v.yaml> --wait`,
		`--set-json a={ "x": "y --wait" } --wait`:  `--set-json<a={ "x": "y --wait" }> --wait`,
		"--set a=1 \\\n  --wait \\\n  --set=z=2\n": `--set<a=1> --wait --set<z=2>`,
		"--wait\n":                                     `--wait`,
		`--set a='x y'`:                                `--set<a=x y>`,
		`--set "a=x y"`:                                `--set<a=x y>`,
		`--set=a="say \"hi\""`:                         `--set<a=say "hi">`,
		`--set a=''`:                                   `--set<a=>`,
		`--set a='it'\''s'`:                            `--set<a=it's>`,
		`--set a='x --set z=2' --made-up`:              `--set<a=x --set z=2> --made-up`,
		`--set a=1,b='x y',c\.d=2`:                     `--set<a=1,b=x y,c\.d=2>`,
		`--set a={'x y',z}`:                            `--set<a={x y,z}>`,
		`--set labels."k8s\.io/role"=web`:              `--set<labels.k8s\.io/role=web>`,
		`--set-json 'a={"x": 1}' --set-json b='["y"]'`: `--set-json<a={"x": 1}> --set-json<b=["y"]>`,
		`--set-literal a='x, y'`:                       `--set-literal<a=x, y>`,
		`-f "C:\my dir\v.yaml" -f my\ v.yaml -f a/'b c'.yaml`:  `-f<C:\my dir\v.yaml> -f<my v.yaml> -f<a/b c.yaml>`,
		`--description 'first try' --password "a b" --version`: `--description<first try> --password<a b> --version`,
		`--set|a='x y'`:        `--set<a=x y>`,
		`--set|a=1 --set z=2`:  `--set<a=1> --set<z=2>`,
		`--set a=1 --set|z=2`:  `--set<a=1> --set<z=2>`,
		`-f|a.yaml -f b.yaml`:  `-f<a.yaml> -f<b.yaml>`,
		`--set|a='x|y' --wait`: `--set<a=x y> --wait`,
		`--set |a=1`:           `--set<a=1>`,
		`--wait| |--devel`:     `--wait --devel`,
	} {
		if got, plain := read(entries); got != want || plain {
			t.Errorf("%s: got %s, plain %v, want %s", entries, got, plain, want)
		}
	}
}

func TestValuesThatStayAsTyped(t *testing.T) {
	for flag, values := range map[string][]string{
		"--set": {
			`a=b c`, `a=b  c`, `a=it's`, `a=O'Brien's`, `a='tis`, `a=5"`, `a=say "hi"`, `a="x" or "y"`, `a=x\,y`, `a\.b=c`, `a={x,y}`, `a=x\ y`,
			`a=app="x"`, `a=x\,'y'`, `a=x # y`, `a=x; y`, `a=-Xmx1g -Xms1g`, `a=--v=2 --debug`, `a=x --made-up`, `a=use --force here`,
			`a=kubectl apply -f x.yaml`, `a=tail -f /dev/null`, `a=ls -a /data`, `a=rm -f`, `a=sh -c 'x --set b=1'`,
		},
		"--set-json":    {`a={"x":1}`, `a="x"`, `a=["x y", "it's"]`, `a={"x": "y --wait"}`},
		"--set-literal": {`a={"x":1}`, `a=up{job="x"}`, `a=x\y`},
		"--password":    {`a'b'c`, `a="b"`, `a -b`, `-a`},
		"-f":            {`C:\dir\v.yaml`, `\\host\share\v.yaml`, `my values.yaml`, `Bob's.yaml`},
	} {
		for _, value := range values {
			for _, separator := range []string{" ", "=", "|"} {
				if got, plain := read(flag + separator + value + "|--wait"); got != flag+"<"+value+"> --wait" || !plain {
					t.Errorf("%s%s%s: got %s, plain %v", flag, separator, value, got, plain)
				}
			}
		}
	}
	for flag, value := range map[string]string{"--set": "a=echo -n hi\n", "--set-literal": "a='x' --set b=1"} {
		if got, plain := read(flag + "|" + value); got != flag+"<"+value+">" || !plain {
			t.Errorf("%s in an entry of its own: got %s, plain %v", value, got, plain)
		}
	}
}

func TestAFlagThatMayBeAnotherProgramsIsWarnedOf(t *testing.T) {
	const kept, split = "is taken as a part of the value", "is taken as Helm's flag"
	for entry, want := range map[string]struct{ arguments, warning string }{
		`--set a=echo -n hi`:               {`--set<a=echo -n hi>`, "-n " + kept},
		`--set a=tail -f app.log`:          {`--set<a=tail -f app.log>`, "-f " + kept},
		`--set a=b c --wait`:               {`--set<a=b c --wait>`, "--wait " + kept},
		`--set extraArgs=serve --debug`:    {`--set<extraArgs=serve --debug>`, "--debug " + kept},
		`--set a=1 --set cmd=sh -f x.yaml`: {`--set<a=1> --set<cmd=sh -f x.yaml>`, "-f " + kept},
		`--set cmd=helm up --set a=1`:      {`--set<cmd=helm up --set a=1>`, "--set " + kept},
		`--set a=run --output json`:        {`--set<a=run --output json>`, "--output " + kept},
		`--set a=x --timeout 5m`:           {`--set<a=x> --timeout<5m>`, "--timeout " + split},
		`--set a=1 -n web`:                 {`--set<a=1> -n<web>`, ""},
		`--set a='x' -n web`:               {`--set<a=x> -n<web>`, ""},
		`--set a=x -n web --set z=2`:       {`--set<a=x> -n<web> --set<z=2>`, ""},
		`--wait --set a=x -n web`:          {`--wait --set<a=x> -n<web>`, ""},
		`--set a=x -f v.yaml`:              {`--set<a=x> -f<v.yaml>`, ""},
		`--set args={a,b} --debug`:         {`--set<args={a,b}> --debug`, ""},
		`--set cmd=serve --skip-crds`:      {`--set<cmd=serve> --skip-crds`, ""},
		`--set cmd='echo -n hi'`:           {`--set<cmd=echo -n hi>`, ""},
		`--set a=${{ vars.x }} --wait`:     {`--set<a=${{vars.x}}> --wait`, ""},
	} {
		if got, _ := read(entry); got != want.arguments {
			t.Errorf("%s: got %s, want %s", entry, got, want.arguments)
		}
		got := strings.Join(Doubts("deck.yaml", []byte("helmArgs:\n- "+entry)), "")
		if want.warning == "" && got != "" || want.warning != "" && !strings.HasPrefix(got, "deck.yaml:2:3: in helmArgs, "+want.warning) {
			t.Errorf("%s: warned %q, want %q", entry, got, want.warning)
		}
	}
}

func FuzzAnArgumentReadsBack(f *testing.F) {
	for _, seed := range []string{"", "a=it's", `a=\'"\\`, "a=x --set b=1", "--wait", "a=\\\n -f"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		Parse(strings.Split(text, "|"))
		if strings.Contains(text, keptBackslash) || reference.Find(text) != nil || strings.Count(text, "-") >= maxLookahead {
			return
		}
		want := []Argument{{Flag: "--set", Value: text, HasValue: true}, {Flag: "--wait"}}
		if got, _ := Parse([]string{want[0].String() + " " + want[1].String()}); !slices.Equal(got, want) {
			t.Errorf("%q came back as %+v", text, got)
		}
	})
}
