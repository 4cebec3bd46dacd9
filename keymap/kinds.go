package keymap

// matrixBindings are those of the columns and the schemas in the Kinds view.
var matrixBindings = []Binding{}
