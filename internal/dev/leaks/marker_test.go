package leaks_test

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"strings"
)

// The markers stand for secret values. No part of one can occur by chance in a run's ID, a digest or a temporary path.
const (
	marker = "Zq8Xv9Kw0Jp1"
	// numericMarker is read as a number, which Helm prints as a float.
	numericMarker = "739184620573"
	// liveMarker is only in the cluster.
	liveMarker = "Mr1Tg8Yh9Ns0"
)

// traces are the texts, in lower case, by which a part of a marker shows in any usual encoding.
var traces = func() []string {
	all := []string{numericMarker[1:], asBase64(numericMarker)}
	for _, value := range []string{marker, liveMarker} {
		const partLength = 6
		for start := range len(value) - partLength + 1 {
			part := value[start : start+partLength]
			all = append(all, part, asBase64(part), hex.EncodeToString([]byte(part)))
			all = append(all, strings.Trim(fmt.Sprintf("%d", []byte(part)), "[]"))
		}
	}
	for i, trace := range all {
		all[i] = strings.ToLower(trace)
	}
	return all
}()

func asBase64(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

// lacksMarkers returns an error if a text holds a trace of any marker.
func lacksMarkers(where, text string) error {
	folded := strings.ToLower(strings.ReplaceAll(text, "\x00", "")) // UTF-16 has a zero beside each letter
	for _, trace := range traces {
		if strings.Contains(folded, trace) {
			return fmt.Errorf("%s holds %q:\n%s", where, trace, text)
		}
	}
	return nil
}
