package secret

import (
	"iter"
	"strings"
	"unicode/utf8"
)

// commonWords are those in which servers, Helm and kustomize state a cause. A Secret that holds a
// script or a configuration file has many of them too, and a message without them would say nothing.
var commonWords = wordSet(`
	a access account accumulating accumulation add additional address admission after against all allowed alphanumeric
	already an and annotation annotations another any api apiversion app apply apps are argument array as at bad be because
	been before between block bool boolean both bounds builtin but by byte bytes call calling can cannot case change changed
	character characters chart charts check cluster com config configmap configuration configuring connect connection
	consist contain container containers contains content context convert converting could create data declared decode
	default defined delete denied deployment dial did directory do document does download duplicate during each either
	element empty enabled end env environment err error errors evaluate exceeded execute executing execution exist exists
	expected fail failed failure false fetch field fields file files find first following for forbidden format found from
	function generator get given got greater group has have helm hidden host http https id if illegal image immutable in
	include index input int integer interface internal into invalid io is it item items json k8s key keys kind
	kubernetes kustomization kustomize label labels least length less like limit limits line list literal literals load
	loading long looks lower map mapping match matches max maximum may meet merge metadata min minimum missing more most
	must name names namespace namespaces nil no node none not null number object of on one only op open operation options
	or out over parse parsing password patch patches path pattern permission pod pods pointer policy port ports
	properties property quota range reached read refused regex remove render replace replacement replicas repository
	request requests required resource resources rule s same schema secret secrets selector server service set should
	size source sources spec specified start status string stringdata such supported t target template templates test
	than that the this timeout tls to token too true type unable unexpected unknown unmarshal unsupported update url use
	used user username v1 valid validation value values version volume want warning was webhook when which while will
	with without wrong yaml yet you
`)

// IsCommonWord reports whether a text is a word that any manifest or message may hold, and so can be shown whatever it is.
func IsCommonWord(text string) bool { return commonWords[fold(text)] }

func wordSet(text string) map[string]bool {
	set := map[string]bool{}
	addWords(set, text)
	return set
}

func addWords(set map[string]bool, text string) {
	for word := range wordsOf(text) {
		set[word.in(text)] = true
	}
}

// wordsOf yields each stretch of letters and digits.
func wordsOf(text string) iter.Seq[span] {
	return func(yield func(span) bool) {
		for start := 0; start < len(text); start++ {
			if !isWordByte(text[start]) {
				continue
			}
			word := span{start, start + 1}.widened(text)
			if !yield(word) {
				return
			}
			start = word.end
		}
	}
}

func hasWord(text string) bool {
	return strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf || isWordByte(byte(r)) })
}

// isWordByte takes all that is not ASCII for a letter, so that text in any encoding has words.
func isWordByte(b byte) bool {
	return 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z' || '0' <= b && b <= '9' || b >= utf8.RuneSelf
}
