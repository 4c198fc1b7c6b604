package abi

import (
	"slices"
	"strings"
)

// resourceTypes are a lookup table and a variable, as they are mangled.
var resourceTypes = []string{"INS_6lookup15LookupInterfaceE", "INS_3VarE"}

// misnames reports whether a library identifies one of TensorFlow's resource types
// by the address of a symbol of its own, as code built without RTTI does, where
// the runtime goes by the type's name.
func (lib *Library) misnames(resource string, linker Linker) bool {
	id := "_ZZN10tensorflow9TypeIndex4Make" + resource + "EES0_vE8hash_bit"
	if !lib.exports[id] || linker.Defines("", id, "") {
		return false
	}
	// No harm comes of it if the runtime's copy of the look-up takes the place of the library's.
	for name := range lib.exports {
		if !lib.symbolic && strings.HasPrefix(name, "_ZN10tensorflow14LookupResource"+resource) && linker.Defines("", name, "") {
			return false
		}
	}
	return true
}

// compareResourceTypes warns of a library that cannot use the runtime's tables or variables.
func compareResourceTypes(lib *Library, linker Linker) *Warning {
	if !slices.ContainsFunc(resourceTypes, func(resource string) bool { return lib.misnames(resource, linker) }) {
		return nil
	}
	return &Warning{
		Code: ResourceMismatch,
		Message: lib.Path + " identifies lookup tables and variables otherwise than this TensorFlow, so its ops " +
			`that use them will fail with "Trying to access resource using the wrong type"`,
		Remedy: "Rebuild it against this TensorFlow's headers, without -fno-rtti.",
	}
}
