package keymap

// reviewBindings are those for finding one's way through a large plan.
var reviewBindings = []Binding{}
