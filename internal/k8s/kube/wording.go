package kube

import (
	"errors"
	"net"
	"regexp"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// This file holds all that depends on how an API server, or a library on the way to it, words its errors.
// They have no code for these cases, and a new version may word them differently, so each has a table test.

// IsUndeclaredField reports whether an apply was refused for a field that the kind's schema lacks.
func IsUndeclaredField(err error) bool { return says(err, "field not declared in schema") }

// LacksRight reports whether RBAC, or another authorizer, has refused a request.
func LacksRight(err error) bool {
	return apierrors.IsForbidden(err) && says(err, " cannot ") && says(err, " in API group ")
}

var deniedWrite = regexp.MustCompile(` cannot (create|update|patch|delete) resource `)

// LacksRightToWrite is LacksRight for a write, or for its dry-run.
func LacksRightToWrite(err error) bool {
	return LacksRight(err) && deniedWrite.MatchString(err.Error())
}

var patchPreamble = regexp.MustCompile(`^failed to create typed patch object(?: \([^()]*\))?: \.?`)

// WithoutPatchPreamble leaves only the field and the cause of the message about a manifest that does not fit its schema.
func WithoutPatchPreamble(message string) string { return patchPreamble.ReplaceAllString(message, "") }

// nodeRequest matches the address that an API server names when it cannot get a log from a node.
var nodeRequest = regexp.MustCompile(`^(Internal error occurred: )?Get "[^"]*/containerLogs/[^"]*": `)

// logResource is how an API server names the log in an error that it passes on from a node.
const logResource = "pods/log"

// IsRefusalByNode reports whether the body of a 401 says that a node has rejected the API server, and not the client.
func IsRefusalByNode(body []byte) bool { return strings.Contains(string(body), logResource) }

// LogFailure words why a log could not be read, in the same way for each pod that has the same cause.
func LogFailure(err error) string {
	slow, isSlow := errors.AsType[Slow](err)
	switch {
	case isSlow:
		return "no answer within " + slow.Timeout.String() + ", though the API server answers; look at the node"
	case LacksRight(err):
		return "forbidden to get pods/log"
	case apierrors.IsUnauthorized(err) && says(err, logResource):
		return "the node rejects the API server's credentials"
	}
	return nodeRequest.ReplaceAllString(err.Error(), "the node does not answer: ")
}

// IsAlreadyAllocated reports whether a Service was refused because its address or node port is in use.
func IsAlreadyAllocated(err error) bool { return says(err, "already allocated") }

// IsTransient reports whether a refusal is the server's own trouble, which may end without a change to the request.
func IsTransient(err error) bool {
	if apierrors.IsInternalError(err) {
		misfitsSchema := says(err, "typed") || IsUndeclaredField(err)
		return !misfitsSchema && !isTooLarge(err)
	}
	return apierrors.IsServiceUnavailable(err) || apierrors.IsTooManyRequests(err) || apierrors.IsTimeout(err)
}

// isSchemaMismatch recognises a manifest that does not fit the schema, which server-side apply reports as a 500.
func isSchemaMismatch(err error) bool {
	return says(err, "failed to create typed") || says(err, "failed to convert") || IsUndeclaredField(err)
}

// isTooLarge recognises a request that is over a limit on size. The API server passes on
// the refusals of etcd, and of its own client of etcd, as a 500.
func isTooLarge(err error) bool {
	if apierrors.IsInternalError(err) && !isWebhookDown(err) {
		return says(err, "etcdserver: request is too large") || says(err, "message larger than max")
	}
	return apierrors.IsRequestEntityTooLargeError(err)
}

// isWebhookDown recognises a request that was refused because an admission webhook did not answer.
func isWebhookDown(err error) bool { return says(err, "failed calling webhook") }

// IsMissingDependency reports whether a request was refused because the named object, such as its namespace, does not exist.
func IsMissingDependency(err error, kind, name string) bool {
	if !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err) {
		return false
	}
	message := strings.ToLower(err.Error())
	name = strings.ToLower(name)
	namesIt := strings.Contains(message, `"`+name+`" not found`) || strings.Contains(message, name+" was found")
	return namesIt && strings.Contains(message, strings.ToLower(kind))
}

// IsFailedPatchTest reports whether a JSON patch was refused because one of its tests failed.
// The server calls that invalid too, but gives no causes as it does for an invalid object.
func IsFailedPatchTest(err error) bool {
	status, answered := errors.AsType[*apierrors.StatusError](err)
	if !answered || !apierrors.IsInvalid(err) {
		return false
	}
	return status.ErrStatus.Details == nil || len(status.ErrStatus.Details.Causes) == 0
}

var quotedValue = regexp.MustCompile(`(Invalid value: |, got )(?:"(?:[^"\\]|\\.)*"|\S*\{.*\})`)

// ReplaceQuotedValues puts a replacement wherever a server's message quotes a value that it refused.
func ReplaceQuotedValues(message, replacement string) string {
	return quotedValue.ReplaceAllString(message, "${1}"+replacement)
}

// quotedData matches the data of an object that a webhook prints as JSON, as a Go map, or as a typed Go value.
var quotedData = regexp.MustCompile(`(?i)(\b(?:string)?data\\*"?: ?)` +
	`(?:\{[^{}]*\}|map\[string\]\[\]\w+\{(?:[^{}]|\{[^{}]*\})*\}|map\[(?:[^\[\]]|\[[^\[\]]*\])*\])`)

// ReplaceQuotedData puts a replacement wherever a message quotes all the data of an object.
func ReplaceQuotedData(message, replacement string) string {
	return quotedData.ReplaceAllString(message, "${1}"+replacement)
}

// quotedArchive matches gzipped data: in base64 once or twice, in hex, as a list of bytes, or as a Go string.
// Helm stores it in base64, so that too may be in hex or a list of bytes.
var quotedArchive = regexp.MustCompile(`(?:H4sI|SDRzS)[\w+/-]{16,}=*|(?i:1f8b08|48347349)[[:xdigit:]]{64,}|` +
	`\[(?:31 139 8|72 52 115 73) [\d ]*\]?|"\\x1f\\x8b(?:[^"\\]|\\.)*"?`)

// withoutArchives takes out of a refusal the content of a revision or a Helm release that a webhook has quoted.
// Both hold the values of Secrets, and are compressed, so no search for a value would find it there.
func withoutArchives(message string) string {
	return quotedArchive.ReplaceAllLiteralString(message, "(hidden)")
}

// IsTLSAlert reports whether the server broke off TLS, as it does when it refuses a client certificate.
func IsTLSAlert(err error) bool { return failedAt(err, "remote error") }

// IsProxyUnreachable reports whether the connection to a proxy failed, and not that to the server behind it.
func IsProxyUnreachable(err error) bool { return failedAt(err, "proxyconnect") }

func isDialFailure(err error) bool { return failedAt(err, "dial") }

// failedAt reports whether err is a network error of the named operation.
func failedAt(err error, operation string) bool {
	failure, isNetwork := errors.AsType[*net.OpError](err)
	return isNetwork && failure.Op == operation
}

func says(err error, words string) bool { return err != nil && strings.Contains(err.Error(), words) }
