package sources

import (
	"fmt"
	"testing"

	"github.com/getdeck/deck/internal/testenv"
)

func TestOneEntryOfHelmArgsHoldsSeveralFlags(t *testing.T) {
	const vars = `vars: {flags: "1 --set z=2", quote: "x' --set z='2", dashes: "--x --set=z=2", one: "--set a=b c", none: ""}` + "\n"
	files := chartOf("c/", "c", "1.0.0", "") + "-- my values.yaml --\nf: 1\n"
	for entries, want := range map[string]string{
		`"--set a=1 --set-string z=2 -f 'my values.yaml'"`: `{"a":1,"f":1,"z":"2"}`,
		`--set, "a='x y'", --set b=c d`:                    `{"a":"x y","b":"c d"}`,
		`'--set a\.b=x\,y --set-json j={"x":1}'`:           `{"a.b":"x,y","j":{"x":1}}`,
		`"--set a=1 --post-renderer ./x"`:                  "helmArgs has --post-renderer, which deck doesn't support",
		`"--set a=1 --timeout soon"`:                       `invalid argument "soon"`,

		`"--set a=${{ vars.flags }}"`:                 `{"a":"1 --set z=2"}`,
		`"--set a=${{ vars.flags }} --set b=1"`:       `{"a":"1 --set z=2","b":1}`,
		`"--set a='${{ vars.quote }}'"`:               `{"a":"x' --set z='2"}`,
		`--set b=1, --password, "${{ vars.dashes }}"`: `{"b":1}`,
		`"--version ${{ vars.none }} --set b=1"`:      `{"b":1}`,
		`"${{ vars.one }}", --wait --set b=1`:         `{"a":"b c","b":1}`,
	} {
		contains(t, summary(t, local(t, vars+deckOf("{type: helm, ref: c, helmArgs: ["+entries+"]}")+files), Options{}), want)
	}
}

func TestAReportOfSeveralFlagsReplaysWithoutTheirPasswords(t *testing.T) {
	dir := local(t, "vars: {v: sesame4, n: x}\n"+deckOf(`type: helm
    ref: c
    helmArgs:
    - --username me --password 'sesame1 x1' --set password=sesame2 --set z=2
    - --set a=1,db.password='sesame3'\''s x3',b='--wait now' -f v.yaml
    - --set n=${{ vars.n }} --wait
    - --wait --password ${{ vars.v }}`)+chartOf("c/", "c", "1.0.0", "")+"-- v.yaml --\nf: 1\n")
	path, text := writeBundle(t, dir, true)
	lacks(t, text, "sesame", "x1", "x3")
	const values = `c@1.0.0 {"a":1,"b":"--wait now","db":{"password":%q},"f":1,"n":"x","password":%q,"z":2}`
	testenv.Equal(t, summary(t, dir, Options{}), fmt.Sprintf(values, "sesame3's x3", "sesame2"))
	testenv.Equal(t, summary(t, path, Options{}), fmt.Sprintf(values, "redacted3x", "redacted2x"))
}

func TestADoubtfulFlagStaysInItsValueWithAWarning(t *testing.T) {
	var warnings string
	dir := local(t, deckOf("{type: helm, ref: c, helmArgs: [--set cmd=echo -n hi]}")+chartOf("c/", "c", "1.0.0", ""))
	testenv.Equal(t, summary(t, dir, Options{Warn: func(message string) { warnings += message }}), `c@1.0.0 {"cmd":"echo -n hi"}`)
	contains(t, warnings, "deck.yaml:4:37: in helmArgs, -n is taken as a part of the value before it", "Put the value in quotes")
}
