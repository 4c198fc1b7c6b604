"""Prints internal/op/text/ucd/tables.go, from the ICU and the RE2 that are inside tensorflow-text.

Run it when the ops are to follow another release of that package:

    "$(scripts/python.sh newest)" scripts/unicode_tables.py >internal/op/text/ucd/tables.go
"""

import ctypes
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

import tensorflow_text

Value = TypeVar("Value")

CODE_POINTS = range(0x110000)
SYLLABLES = range(0xAC00, 0xD7A4)  # Hangul's, which are composed by arithmetic
LINE_WIDTH = 120

LIBRARY = ctypes.CDLL(str(Path(tensorflow_text.__file__).parent / "core/pybinds/libpybinds_library_common.so"))
ICU_RELEASE = 77


def icu(name: str, result: Any = ctypes.c_int32) -> Any:
    function = getattr(LIBRARY, f"{name}_{ICU_RELEASE}")
    function.restype = result
    return function


def checked(function: Any, *arguments: Any) -> Any:
    """Calls a function of ICU whose last argument is its status."""
    status = ctypes.c_int(0)
    result = function(*arguments, ctypes.byref(status))
    if status.value > 0:
        raise RuntimeError(f"{function.__name__} failed with ICU's error {status.value}")
    return result


def unicode_version() -> str:
    version = (ctypes.c_uint8 * 4)()
    icu("u_getUnicodeVersion", None)(version)
    return f"{version[0]}.{version[1]}"


def property_values(name: str) -> list[int]:
    """Returns ICU's number for the value of a property, for each code point."""
    number, value = icu("u_getPropertyEnum")(name.encode()), icu("u_getIntPropertyValue")
    return [value(char, number) for char in CODE_POINTS]


def value_number(name: str, value: str) -> int:
    number: int = icu("u_getPropertyValueEnum")(icu("u_getPropertyEnum")(name.encode()), value.encode())
    if number < 0:
        raise RuntimeError(f"{name} has no value {value}")
    return number


def having(name: str, *values: str) -> list[int]:
    wanted = {value_number(name, value) for value in values}
    return [char for char, value in enumerate(property_values(name)) if value in wanted]


def normalizer(name: str) -> ctypes.c_void_p:
    return ctypes.c_void_p(checked(icu(f"unorm2_get{name}Instance", ctypes.c_void_p)))


def decompositions(form: str, function: str = "unorm2_getDecomposition") -> dict[int, str]:
    instance, decompose, buffer = normalizer(form), icu(function), (ctypes.c_uint16 * 32)()
    found = {}
    for char in CODE_POINTS:
        units = checked(decompose, instance, char, buffer, len(buffer))
        if units >= 0 and char not in SYLLABLES:
            found[char] = bytes(buffer)[: 2 * units].decode("utf-16-le")
    return found


def differences(table: dict[int, str], base: dict[int, str]) -> dict[int, str]:
    mapped = {char: table.get(char, chr(char)) for char in sorted(table | base)}
    return {char: text for char, text in mapped.items() if text != base.get(char, chr(char))}


def compositions() -> list[tuple[int, int, int]]:
    """Returns the two parts of each primary composite, and the composite."""
    instance, compose = normalizer("NFC"), icu("unorm2_composePair")
    steps = decompositions("NFC", "unorm2_getRawDecomposition")
    pairs = [(ord(parts[0]), ord(parts[1]), char) for char, parts in steps.items() if len(parts) == 2]
    return [pair for pair in pairs if compose(instance, pair[0], pair[1]) == pair[2]]


class Group(ctypes.Structure):
    """RE2's UGroup."""

    _fields_ = [
        ("name", ctypes.c_char_p),
        ("sign", ctypes.c_int),
        ("narrow", ctypes.POINTER(ctypes.c_uint16 * 2)),
        ("narrow_count", ctypes.c_int),
        ("wide", ctypes.POINTER(ctypes.c_int32 * 2)),
        ("wide_count", ctypes.c_int),
    ]


def re2_table(name: str, element: Any) -> list[Any]:
    def symbol(variable: str) -> str:
        return f"_ZN3re2{len(variable)}{variable}E"

    count = ctypes.c_int.in_dll(LIBRARY, symbol(f"num_{name}")).value
    return list((element * count).in_dll(LIBRARY, symbol(name)))


def re2_classes() -> dict[str, list[int]]:
    classes = {}
    for group in re2_table("unicode_groups", Group):
        ranges = group.narrow[: group.narrow_count] + group.wide[: group.wide_count]
        classes[group.name.decode()] = [char for first, last in ranges for char in range(first, last + 1)]
    return classes


def re2_cases() -> list[str]:
    """Returns each set of characters that differ only in case. RE2 links the members of one in a ring."""
    following = {}
    for first, last, step in re2_table("unicode_casefold", ctypes.c_int32 * 3):
        for char in range(first, last + 1):
            # A step of 1 pairs each even code point with the next, and one of -1 each odd one.
            following[char] = char + (-step if abs(step) == 1 and char % 2 else step)
    rings = []
    while following:
        char, ring = min(following), ""
        while char in following:
            ring, char = ring + chr(char), following.pop(char)
        rings.append(ring)
    return rings


def runs(values: dict[int, Value], shift: Callable[[Value, int], Value]) -> list[tuple[int, int, Value]]:
    """Joins neighbours whose values are that of the first one, shifted by their distance from it."""
    joined: list[tuple[int, int, Value]] = []
    for char, value in values.items():
        if joined and joined[-1][1] == char - 1 and shift(joined[-1][2], char - joined[-1][0]) == value:
            joined[-1] = (joined[-1][0], char, joined[-1][2])
        else:
            joined.append((char, char, value))
    return joined


def quoted(text: str) -> str:
    def escape(match: re.Match[str]) -> str:
        char = ord(match[0])
        return f"\\u{char:04x}" if char < 0x10000 else f"\\U{char:08x}"

    return '"' + re.sub(r'[^ -~]|["\\]', escape, text) + '"'


def literal(elements: Iterable[str], depth: int = 1) -> str:
    lines = [""]
    for element in elements:
        if len(lines[-1]) + len(element) > LINE_WIDTH:
            lines.append("")
        lines[-1] += f" {element},"
    return "{\n" + "".join("\t" * depth + line[1:] + "\n" for line in lines) + "\t" * (depth - 1) + "}"


def char_set(chars: list[int], depth: int = 1) -> str:
    ranges = runs(dict.fromkeys(chars, 0), lambda value, _: value)
    return literal((f"{{{first:#x}, {last:#x}}}" for first, last, _ in ranges), depth)


def numbers(values: list[int], default: int) -> str:
    spans = runs({char: value for char, value in enumerate(values) if value != default}, lambda value, _: value)
    return literal(f"{{{first:#x}, {last:#x}, {value}}}" for first, last, value in spans)


def mappings(table: dict[int, str]) -> str:
    spans = runs(table, lambda text, distance: text and text[:-1] + chr(ord(text[-1]) + distance))
    return literal(f"{{{first:#x}, {last:#x}, {quoted(text)}}}" for first, last, text in spans)


def main() -> None:
    canonical, compatible, folded = (decompositions(form) for form in ("NFC", "NFKC", "NFKCCasefold"))
    classes = "".join(f'\t"{name}": {char_set(chars, 2)},\n' for name, chars in re2_classes().items())
    unknown_script = value_number("Script", "Unknown")
    print(f"""// Code generated by scripts/unicode_tables.py. DO NOT EDIT.

// The data is from the Unicode Character Database, © Unicode, Inc., under the Unicode License v3
// (https://www.unicode.org/license.txt), as tensorflow-text {tensorflow_text.__version__} has it.

package ucd

// From ICU {ICU_RELEASE}, with Unicode {unicode_version()}.

var whiteSpace = Set{char_set(having("White_Space", "Yes"))}

var punctuation = Set{char_set(having("General_Category", "Pc", "Pd", "Ps", "Pe", "Pi", "Pf", "Po"))}

var sentenceTerminals = Set{char_set(having("Sentence_Break", "STerm", "ATerm"))}

var openingPunctuation = Set{char_set(having("Line_Break", "OP"))}

var closingPunctuation = Set{char_set(having("Line_Break", "CL", "CP"))}

const unknownScript = {unknown_script}

var scripts = spans[Script]{numbers(property_values("Script"), unknown_script)}

var combiningClasses = spans[uint8]{numbers(property_values("Canonical_Combining_Class"), 0)}

var canonical = spans[string]{mappings(canonical)}

var compatible = spans[string]{mappings(differences(compatible, canonical))}

var folded = spans[string]{mappings(differences(folded, compatible))}

var compositions = []Composition{literal(f"{{{a:#x}, {b:#x}, {c:#x}}}" for a, b, c in compositions())}

// From RE2.

var patternClasses = map[string]Set{{
{classes}}}

var patternCases = []string{literal(map(quoted, re2_cases()))}""")


if __name__ == "__main__":
    main()
