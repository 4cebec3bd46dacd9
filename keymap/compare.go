package keymap

// compareBindings lead to the comparison of an object on all members, and work in it.
var compareBindings = []Binding{}
