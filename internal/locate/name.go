package locate

import "regexp"

var sharedObjectName = regexp.MustCompile(`\.so(\.\d+)*$`)

// IsSharedObject reports whether a path is named like a library, with or without a version.
func IsSharedObject(path string) bool { return sharedObjectName.MatchString(path) }
