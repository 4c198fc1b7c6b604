package capi

import (
	"debug/elf"
	"regexp"
)

// abseilLock matches absl::Mutex::Lock, whose symbol has Abseil's version, and in newer versions a small l.
var abseilLock = regexp.MustCompile(`(_ZN4absl\d+lts_\d+)5Mutex4([Ll]ock)Ev`)

// abseilOf returns how the symbols start of the Abseil that a library uses, and whether that
// spells its mutex's method "Lock" or "lock". Both are "" if the library uses none, or cannot be read.
func abseilOf(library string) (namespace, lock string) {
	file, err := elf.Open(library)
	if err != nil {
		return "", ""
	}
	defer file.Close()
	var names []byte
	if section := file.Section(".dynstr"); section != nil {
		names, _ = section.Data() // what cannot be read has no match
	}
	match := abseilLock.FindSubmatch(names)
	if match == nil {
		return "", ""
	}
	return string(match[1]), string(match[2])
}

// abseilLocking returns the functions of the Abseil mutex that a library uses, or zeros.
func (rt *TensorFlow) abseilLocking(library string) (lock, unlock uintptr) {
	namespace, name := abseilOf(library)
	if namespace == "" {
		return 0, 0
	}
	opposite := map[string]string{"Lock": "Unlock", "lock": "unlock"}[name]
	return rt.symbol(namespace + "5Mutex4" + name + "Ev"), rt.symbol(namespace + "5Mutex6" + opposite + "Ev")
}
