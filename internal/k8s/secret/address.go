package secret

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// publicParameters are those of a query that say what to fetch. Any other may be a token or a signature.
var publicParameters = []string{"ref", "version", "timeout", "submodules"}

// address is a URL cut around its credentials. net/url would not do: a password
// that holds a slash or a percent sign makes it fail, or take the password for the host.
type address struct {
	scheme, user, location string
	parameters             []string
}

func parseAddress(text string) address {
	var parsed address
	if scheme, rest, found := strings.Cut(text, "://"); found {
		parsed.scheme = scheme + "://"
		text = rest
	}
	beforeDigest, _, _ := strings.Cut(text, "@sha256:")
	if at := strings.LastIndex(beforeDigest, "@"); at >= 0 && mayBeUser(text[:at], parsed.scheme != "") {
		parsed.user = text[:at]
		text = text[at+1:]
	}
	location, query, hasQuery := strings.Cut(text, "?")
	parsed.location = location
	if hasQuery {
		parsed.parameters = strings.Split(query, "&")
	}
	return parsed
}

// mayBeUser tells a user, with or without a password, from a host and a path that happen to end at an @.
func mayBeUser(text string, hasScheme bool) bool {
	beforeSlash, _, hasSlash := strings.Cut(text, "/")
	return strings.Contains(beforeSlash, ":") || hasScheme && !hasSlash
}

func isPublicParameter(parameter string) bool {
	name, _, _ := strings.Cut(parameter, "=")
	return slices.Contains(publicParameters, name)
}

// WithoutCredentials returns an address without its user, its password, and the parameters that may be tokens.
func WithoutCredentials(text string) string {
	parsed := parseAddress(text)
	public := slices.DeleteFunc(parsed.parameters, func(parameter string) bool { return !isPublicParameter(parameter) })
	if len(public) == 0 {
		return parsed.scheme + parsed.location
	}
	return parsed.scheme + parsed.location + "?" + strings.Join(public, "&")
}

// credentialsOf lists what WithoutCredentials leaves out, as it is written and as it is sent.
func credentialsOf(text string) []string {
	parsed := parseAddress(text)
	var written []string
	if parsed.user != "git" { // as everyone is called who fetches over SSH
		_, password, _ := strings.Cut(parsed.user, ":")
		written = append(written, parsed.user, password)
	}
	for _, parameter := range parsed.parameters {
		if _, value, _ := strings.Cut(parameter, "="); !isPublicParameter(parameter) {
			written = append(written, parameter, value)
		}
	}
	credentials := written
	for _, credential := range written {
		if sent, err := url.PathUnescape(credential); err == nil {
			credentials = append(credentials, sent)
		}
	}
	return credentials
}

var userWithPassword = regexp.MustCompile(`://([^\s/:@"']*:[^\s/@"']+)@`)

// findPasswordsOfAddresses also covers the addresses that only the other program knows, such as those of Helm's own settings.
func findPasswordsOfAddresses(message string) []span {
	var found []span
	for _, match := range userWithPassword.FindAllStringSubmatchIndex(message, -1) {
		found = append(found, span{match[2], match[3]})
	}
	return found
}
