package typesys

import (
	"encoding/json"
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"
)

var skipSeeds = []string{
	`{"k":[1e3,-0.5,0,10.25E-7,true,false,null,{},[]], "k" : {"deep":[[ ]]}}`,
	`["a long text, with \"quotes\", \\ and \/ \b\f\n\r\t", "\u00e9\uD83D\udE00\ud800", "Заказ оплачен 订单 😀", ""]`,
	" \t\r\n-12.5e+3",
}

// checkSkip tests the fast path alone, since Read hides a text that it refuses in error.
func checkSkip(t *testing.T, text []byte) (valid bool) {
	t.Helper()
	const levelsOfEncodingJSON = 10_000
	end := endOfValue(text, 0, levelsOfEncodingJSON)
	valid = end != invalid && endOfSpace(text, end) == len(text)
	if want := json.Valid(text) && utf8.Valid(text); valid != want {
		t.Fatalf("%q: got %v, want %v", text, valid, want)
	}
	return valid
}

func TestSkipTakesExactlyJSON(t *testing.T) {
	const alphabet = "\"\\{}[],: \n-+.019eEuagG/\x00\x1f\x7f\x80\xa2\xc3\xdc\xff"
	r := rand.New(rand.NewPCG(1, 0))
	valid := map[bool]int{}
	for range 100_000 {
		text := skipSeeds[r.IntN(len(skipSeeds))]
		for range 1 + r.IntN(2) {
			at, char := r.IntN(len(text)+1), r.IntN(len(alphabet))
			text = text[:at] + alphabet[char:char+r.IntN(2)] + text[min(at+r.IntN(2), len(text)):]
		}
		valid[checkSkip(t, []byte(text))]++
		checkSkip(t, []byte(text[:r.IntN(len(text)+1)]))
	}
	if valid[true] < 10_000 || valid[false] < 10_000 {
		t.Errorf("the generator is lopsided: %v", valid)
	}
}

func TestSkipSeesEveryByteAtEveryPlaceInAWord(t *testing.T) {
	for _, filler := range []string{"a", "é", "#"} {
		for before := range 18 {
			for c := range 256 {
				for _, after := range []int{0, 1, 9} {
					checkSkip(t, []byte(`"`+strings.Repeat(filler, before)+string([]byte{byte(c)})+strings.Repeat(filler, after)+`"`))
				}
			}
		}
	}
}

func FuzzSkip(f *testing.F) {
	for _, seed := range skipSeeds {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) { checkSkip(t, text) })
}
