package faultlist

import "errors"

type transientError struct{ error }

func (e transientError) Unwrap() error { return e.error }

// Transient marks a fault that may end without a change to the input, such as the failure of a program that uses the network.
func Transient(fault error) error { return transientError{fault} }

// HasTransient reports whether an error is, wraps or joins a Transient one.
func HasTransient(err error) bool { return errors.As(err, &transientError{}) }
