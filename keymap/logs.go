package keymap

// logBindings work on the screen of logs.
var logBindings = []Binding{}
