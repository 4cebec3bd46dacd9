package keymap

// deprecationBindings lead to the screen of deprecations, and work on it.
var deprecationBindings = []Binding{}
