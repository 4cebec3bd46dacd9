package upgrade

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
)

// Version is a minor version of Kubernetes: 32 stands for 1.32.
type Version int

// FirstTarget is the first version that removed a beta API.
const FirstTarget Version = 16

// never is later than every version.
const never Version = math.MaxInt

var versionPattern = regexp.MustCompile(`^v?1\.(\d{1,3})(?:\.\d+)?(?:[-+].*)?$`)

// parseVersion reads "1.32", and also a server's version such as "v1.32.4-eks-1".
func parseVersion(text string) (Version, error) {
	match := versionPattern.FindStringSubmatch(text)
	if match == nil {
		return 0, fmt.Errorf("%q is not a version of Kubernetes; give one such as 1.32", text)
	}
	minor, err := strconv.Atoi(match[1])
	return Version(minor), err
}

// ParseTarget reads the version to upgrade to. It refuses one for which every cluster would be ready,
// such as the 1.3 that YAML makes of 1.30.
func ParseTarget(text string) (Version, error) {
	target, err := parseVersion(text)
	if err != nil || target >= FirstTarget {
		return target, err
	}
	if withZero := 10 * target; FirstTarget <= withZero && withZero < 100 {
		return 0, fmt.Errorf("%s is too old to upgrade to; if you mean %s, write that (in YAML, in quotes)", target, withZero)
	}
	return 0, fmt.Errorf("%s is too old to upgrade to; give %s or later", target, FirstTarget)
}

// versionOr returns fallback for a text that is not a version.
func versionOr(text string, fallback Version) Version {
	version, err := parseVersion(text)
	if err != nil {
		return fallback
	}
	return version
}

// String gives "1.32".
func (v Version) String() string { return "1." + strconv.Itoa(int(v)) }
