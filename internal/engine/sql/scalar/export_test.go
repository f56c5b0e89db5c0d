package scalar

// These are for the tests, which bind text, and so cannot be in this package.
var TypeName, ConstantOf = typeName, constantOf
