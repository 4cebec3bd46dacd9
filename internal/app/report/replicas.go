package report

import (
	"errors"
	"strconv"
)

// ParseReplicas reads a number of replicas as an operator types it. Its error says what to type instead.
func ParseReplicas(text string) (int32, error) {
	replicas, err := strconv.ParseInt(text, 10, 32)
	if err != nil || replicas < 0 {
		return 0, errors.New("give a whole number from 0 to 2147483647")
	}
	return int32(replicas), nil
}
